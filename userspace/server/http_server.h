#pragma once

#include <memory>
#include <thread>

#include "userspace/server/http.h"
#include "userspace/server/listen_address.h"

namespace httplib {
class Server;
}

namespace everflame {

// Serves routes from a fixed pool of threads.
class HttpServer {
 public:
  static constexpr size_t kThreads = 16;

  // Takes the port, so that a clash shows before anything else is started.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Bind(ListenAddress address);
  ~HttpServer();

  const ListenAddress& address() const { return address_; }

  // `path` is a regular expression. Add every route before Start().
  void Get(const std::string& path, HttpHandler handler);
  void Post(const std::string& path, HttpHandler handler);
  void Delete(const std::string& path, HttpHandler handler);
  void Start();
  // Waits for the requests in progress.
  void Stop();

 private:
  explicit HttpServer(ListenAddress address);

  ListenAddress address_;
  std::unique_ptr<httplib::Server> server_;
  std::thread acceptor_;
};

}  // namespace everflame
