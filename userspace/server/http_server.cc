#include "userspace/server/http_server.h"

#include <absl/strings/ascii.h>
#include <httplib.h>

namespace everflame {
namespace {

using HandlerResponse = httplib::Server::HandlerResponse;

HandlerResponse RefuseForeignHosts(const httplib::Request& request, httplib::Response& response) {
  if (!request.has_header("Host") || IsLoopbackAuthority(request.get_header_value("Host"))) {
    return HandlerResponse::Unhandled;
  }
  response.status = 403;
  response.set_content("this agent answers only to localhost or a loopback address\n",
                       "text/plain");
  return HandlerResponse::Handled;
}

httplib::Server::Handler Adapt(HttpHandler handler) {
  return [handle = std::move(handler)](const httplib::Request& in, httplib::Response& out) {
    HttpRequest request{.method = in.method,
                        .path = in.path,
                        .query = {in.params.begin(), in.params.end()},
                        .matches = {in.matches.begin(), in.matches.end()},
                        .body = in.body};
    for (const auto& [name, value] : in.headers) {
      request.headers.emplace(absl::AsciiStrToLower(name), value);
    }
    HttpResponse response = handle(request);
    out.status = response.status;
    out.body = std::move(response.body);
    out.set_header("Content-Type", response.content_type);
    for (const auto& [name, value] : response.headers) out.set_header(name, value);
  };
}

}  // namespace

HttpServer::HttpServer(ListenAddress address)
    : address_(std::move(address)), server_(std::make_unique<httplib::Server>()) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  server_->set_payload_max_length(64 << 10);
  server_->set_keep_alive_timeout(1);  // An idle connection holds a thread.
  server_->set_tcp_nodelay(true);
  server_->set_default_headers({{"X-Content-Type-Options", "nosniff"}});
  server_->set_pre_routing_handler(RefuseForeignHosts);
  // The library's default is SO_REUSEPORT, with which two agents would silently share a port.
  server_->set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
}

HttpServer::~HttpServer() { Stop(); }

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Bind(ListenAddress address) {
  if (!IsLoopbackHost(address.host)) {
    return InvalidInput(
        "{} is not a loopback address, and profiles would be open to the network; "
        "use --listen 127.0.0.1:{}",
        address.host, address.port);
  }
  std::unique_ptr<HttpServer> server(new HttpServer(address));
  int& port = server->address_.port;
  if (port == 0) {
    port = server->server_->bind_to_any_port(address.host);
  } else if (!server->server_->bind_to_port(address.host, port)) {
    port = -1;
  }
  if (port > 0) return server;
  return Failure("cannot listen on {} ({}); choose another address with --listen",
                 address.ToString(), std::generic_category().message(errno));
}

void HttpServer::Get(const std::string& path, HttpHandler handler) {
  server_->Get(path, Adapt(std::move(handler)));
}

void HttpServer::Post(const std::string& path, HttpHandler handler) {
  server_->Post(path, Adapt(std::move(handler)));
}

void HttpServer::Delete(const std::string& path, HttpHandler handler) {
  server_->Delete(path, Adapt(std::move(handler)));
}

void HttpServer::Start() {
  acceptor_ = std::thread([this] { server_->listen_after_bind(); });
  // Stopping has no effect before the library counts itself as running.
  while (!server_->is_running()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void HttpServer::Stop() {
  if (!acceptor_.joinable()) return;
  server_->stop();
  acceptor_.join();
}

}  // namespace everflame
