#pragma once

#include <atomic>
#include <memory>

#include "userspace/base/token_bucket.h"
#include "userspace/net/server/access.h"
#include "userspace/net/server/http_connection.h"
#include "userspace/net/server/http_limits.h"
#include "userspace/net/server/listener.h"

namespace re2 {
class RE2;
}

namespace everflame {

// Leads each request that is allowed to its route. With a certificate, it takes plain HTTP only
// over loopback, and for probes.
class HttpServer {
 public:
  // Takes the port, so that a clash shows before anything else is started.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Bind(ListenAddress address,
                                                          const AccessOptions& access = {},
                                                          int64_t timeout_ns = kHttpTimeoutNs);

  const ListenAddress& address() const { return address_; }
  std::string url() const;
  std::string token() const { return guard_->CurrentToken(); }

  // Headers for every response. Set them before Start().
  void SetHeaders(std::map<std::string, std::string> headers) { headers_ = std::move(headers); }
  // Lets peers sign their requests to this instance, and keep the token to themselves.
  void AcceptSignatures(std::string instance) { guard_->AcceptSignatures(std::move(instance)); }

  // `path` is a regular expression. Add every route before Start().
  void Get(const std::string& path, HttpHandler handler);
  void Post(const std::string& path, HttpHandler handler);
  void Delete(const std::string& path, HttpHandler handler);
  // Open to anybody, and served however busy the agent is. The handler must not wait.
  void GetPublic(const std::string& path, HttpHandler handler);

  // A public route that tells only of our health. `path` is literal. Add it before StartProbes().
  void GetProbe(const std::string& path, HttpHandler handler);

  // Answers probes while the routes are still being added. Other requests wait for Start().
  void StartProbes();
  void Start();
  // Tells the handlers in progress that their clients are gone, and waits for them.
  void Stop() { listener_.reset(); }

 private:
  struct Route {
    std::string_view method;
    std::shared_ptr<const re2::RE2> path;
    HttpHandler handler;
    bool is_public = false;
  };

  HttpServer() = default;

  Route& Add(std::string_view method, const std::string& path, HttpHandler handler);
  void Serve(Listener& listener, Listener::Connection& connection) const;
  Admission Admit(HttpRequest& request, int socket, const std::function<bool()>& take_slot) const;
  HttpResponse RefusePlainHttp(const HttpRequest& request, int socket) const;
  bool AwaitStart(const HttpRequest& request) const;
  const Route* FindRoute(HttpRequest& request) const;
  HttpResponse NoSuchRoute(const HttpRequest& request) const;

  ListenAddress address_;
  int64_t timeout_ns_ = 0;
  std::unique_ptr<AccessGuard> guard_;
  std::unique_ptr<TlsIdentity> tls_;
  std::vector<Route> routes_;
  std::map<std::string, std::string> headers_;
  std::atomic<bool> has_started_ = false;  // Until then, the above two may change.
  std::map<std::string, HttpHandler> probes_;
  mutable std::mutex warnings_mutex_;
  mutable TokenBucket plain_http_warnings_{600 * kSecond};
  Descriptor socket_;                   // Until the listener has it.
  std::unique_ptr<Listener> listener_;  // Last, since its threads use all of the above.
};

}  // namespace everflame
