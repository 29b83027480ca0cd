#include "userspace/net/server/http_server.h"

#include <re2/re2.h>
#include <spdlog/spdlog.h>

namespace everflame {

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Bind(ListenAddress address,
                                                             const AccessOptions& access,
                                                             int64_t timeout_ns) {
  std::unique_ptr<HttpServer> server(new HttpServer);
  ASSIGN_OR_RETURN(server->guard_, AccessGuard::Create(address, access));
  ASSIGN_OR_RETURN(server->tls_, TlsIdentity::Load(access.tls_cert_file, access.tls_key_file));
  ASSIGN_OR_RETURN(server->socket_, Listener::Open(address));
  if (access.insecure_no_token && access.token_file.empty()) {
    spdlog::warn("no token is required: whoever reaches {} can read profiles", address.ToString());
  }
  server->address_ = std::move(address);
  server->timeout_ns_ = timeout_ns;
  return server;
}

std::string HttpServer::url() const {
  return fmt::format("{}://{}", tls_ ? "https" : "http", address_.ToString());
}

HttpServer::Route& HttpServer::Add(std::string_view method, const std::string& path,
                                   HttpHandler handler) {
  routes_.push_back({method, std::make_shared<const RE2>(path), std::move(handler)});
  spdlog::debug("serving {} {}", method, path);
  return routes_.back();
}

void HttpServer::Get(const std::string& path, HttpHandler handler) {
  Add("GET", path, std::move(handler));
}

void HttpServer::Post(const std::string& path, HttpHandler handler) {
  Add("POST", path, std::move(handler));
}

void HttpServer::Delete(const std::string& path, HttpHandler handler) {
  Add("DELETE", path, std::move(handler));
}

void HttpServer::GetPublic(const std::string& path, HttpHandler handler) {
  Add("GET", path, std::move(handler)).is_public = true;
}

void HttpServer::GetProbe(const std::string& path, HttpHandler handler) {
  GetPublic(path, handler);
  probes_[path] = std::move(handler);
}

void HttpServer::StartProbes() {
  listener_ =
      std::make_unique<Listener>(std::move(socket_), std::bind_front(&HttpServer::Serve, this));
}

void HttpServer::Start() {
  has_started_ = true;
  if (!listener_) StartProbes();
}

void HttpServer::Serve(Listener& listener, Listener::Connection& connection) const {
  const int socket = connection.socket();
  const Greeting greeting = tls_ ? AwaitGreeting(socket, timeout_ns_) : Greeting::kPlain;
  TlsSession session = greeting == Greeting::kTls ? tls_->Accept(socket) : nullptr;
  if (greeting != Greeting::kPlain && !session) return;
  const bool lacks_tls = tls_ && !session && !ConnectionEnds::Of(socket).are_loopback();
  ClientStream stream(socket, std::move(session), timeout_ns_);

  const auto admit = [&](HttpRequest& request) -> Admission {
    listener.MarkIdle(connection);  // A probe has no slot, but is now the last to be evicted.
    const auto probe = probes_.find(request.path);
    if (probe != probes_.end() && request.method != "POST" && (lacks_tls || !has_started_)) {
      return probe->second;
    }
    if (lacks_tls) return RefusePlainHttp(request, socket);
    if (!AwaitStart(request)) return ErrorFor(request.path, 503, "the agent is starting");
    return Admit(request, socket, [&] { return listener.TakeSlot(connection); });
  };
  // A peer that is not told who we are sends no query.
  const auto amend = [&](HttpResponse& response) {
    if (has_started_ && !lacks_tls) response.headers.insert(headers_.begin(), headers_.end());
  };
  ServeHttpConnection(stream, {.admit = admit,
                               .responded = [&] { listener.MarkIdle(connection); },
                               .compress = !IsLoopbackHost(address_.host),
                               .amend = amend});
}

HttpResponse HttpServer::RefusePlainHttp(const HttpRequest& request, int socket) const {
  if (const std::lock_guard lock(warnings_mutex_); plain_http_warnings_.TryTake(MonotonicNs())) {
    spdlog::warn("{} was refused, as it sends plain HTTP; it must use https://",
                 ConnectionEnds::Of(socket).client);
  }
  return ErrorFor(request.path, 400,
                  "this agent takes plain HTTP only on loopback; use https:// on the same port, "
                  "and trust the authority of its certificate (with the Helm chart, ca.crt in the "
                  "Secret whose name ends in -agent-tls)");
}

bool HttpServer::AwaitStart(const HttpRequest& request) const {
  while (!has_started_ && !request.client_gone()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return has_started_;
}

Admission HttpServer::Admit(HttpRequest& request, int socket,
                            const std::function<bool()>& take_slot) const {
  if (const auto reason = guard_->ForeignSite(request)) return ErrorFor(request.path, 403, *reason);
  const Route* route = FindRoute(request);
  if (route != nullptr && route->is_public) {
    request.may_read_profiles = [this, &request, socket] {
      return !guard_->Refusal(request, socket);
    };
    return [this, route](const HttpRequest& admitted) {
      HttpResponse response = route->handler(admitted);
      guard_->AddSignatureClock(response);
      return response;
    };
  }
  if (auto refusal = guard_->Refusal(request, socket)) return *std::move(refusal);
  request.may_read_profiles = [] { return true; };
  if (route == nullptr) return NoSuchRoute(request);
  if (take_slot()) {
    return [route](const HttpRequest& admitted) {
      std::optional<HttpResponse> refusal = AccessGuard::RefusalOfBody(admitted);
      return refusal ? *std::move(refusal) : route->handler(admitted);
    };
  }
  HttpResponse refusal = ErrorFor(
      request.path, 429,
      fmt::format("{} requests are being answered already; try again later", kMaxHttpRequests));
  refusal.headers["Retry-After"] = "1";
  return refusal;
}

const HttpServer::Route* HttpServer::FindRoute(HttpRequest& request) const {
  const std::string method = request.method == "HEAD" ? "GET" : request.method;
  for (const Route& route : routes_) {
    if (route.method != method || !RE2::FullMatch(request.path, *route.path)) continue;
    std::vector<re2::StringPiece> groups(route.path->NumberOfCapturingGroups() + 1);
    route.path->Match(request.path, 0, request.path.size(), RE2::ANCHOR_BOTH, groups.data(),
                      static_cast<int>(groups.size()));
    for (const re2::StringPiece group : groups)
      request.matches.emplace_back(group.begin(), group.end());
    return &route;
  }
  return nullptr;
}

HttpResponse HttpServer::NoSuchRoute(const HttpRequest& request) const {
  std::string allowed;
  for (const Route& route : routes_) {
    if (RE2::FullMatch(request.path, *route.path) &&
        allowed.find(route.method) == std::string::npos) {
      allowed += fmt::format("{}{}", allowed.empty() ? "" : ", ", route.method);
    }
  }
  if (allowed.empty()) {
    return ErrorFor(request.path, 404, "there is no such route; docs/openapi.yaml lists them");
  }
  HttpResponse refusal = ErrorFor(
      request.path, 405, fmt::format("this route takes {}, not {}", allowed, request.method));
  refusal.headers["Allow"] = allowed;
  return refusal;
}

}  // namespace everflame
