#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "userspace/base/clock.h"
#include "userspace/base/status.h"

namespace everflame {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

// Each in PEM format, or empty.
struct TlsMaterial {
  std::string authorities;  // Trusted instead of the system's.
  std::string certificate;  // The client's own.
  std::string key;
  bool trusts_anybody = false;
};

struct ClientRequest {
  std::string method = "GET";
  std::string url;  // http or https.
  HttpHeaders headers;
  std::string_view body;
  int64_t timeout_ns = 10 * kSecond;  // For the whole exchange.
  std::string ca_file;                // If given, trusted instead of the system's authorities.
  size_t max_response_bytes = size_t{1} << 20;
  bool use_environment_proxy = false;  // Honour https_proxy, no_proxy and the like.
  std::function<bool()> cancelled;     // Asked ten times a second, on the calling thread.
  // If given, a request that has gone out whole outlasts its timeout for as long as this is true.
  std::function<bool()> awaits_late_response;
  bool needs_http2 = false;  // Also without TLS. The response's trailers join its headers.
  std::string connect_to;    // An address to use in place of the URL's host.
  TlsMaterial tls;
  // If given, it takes the body of a 200 as that arrives, without a limit. Its first piece is
  // empty, and comes with the headers.
  std::function<void(std::string_view)> stream;
};

// Everything in it is the peer's, and untrusted.
struct ClientResponse {
  // Empty if absent. The name must be in lower case.
  std::string_view Header(std::string_view name) const;
  // The status and the start of the body, as one line that is safe to log.
  std::string Describe() const { return Describe(fmt::format("HTTP {}", status)); }
  std::string Describe(std::string_view status_text) const;

  int status = 0;
  HttpHeaders headers;  // With names in lower case.
  std::string body;
};

// Makes one request at a time and keeps its connections open. Redirects are not followed, so that
// credentials go only where they were meant to.
class HttpClient {
 public:
  HttpClient();
  ~HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  // Any HTTP status is a response. The errors are Cancelled, DeadlineExceeded, ResourceExhausted
  // (too large a response), InvalidArgument (a header that cannot be sent) and Unavailable. Their
  // messages hold no credentials.
  absl::StatusOr<ClientResponse> Send(const ClientRequest& request);

  struct Exchange {
    absl::StatusOr<ClientResponse> response;
    // How far the request got, even if it failed.
    bool was_connected = false;
    bool was_sent_whole = false;
  };
  // Sends `request` with each of `bodies` in place of its own, all at once. They share a connection
  // if the server has HTTP/2 over TLS.
  std::vector<Exchange> SendEach(const ClientRequest& request,
                                 std::span<const std::string_view> bodies);

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

// Refuses a header that would break out of its line. The error does not repeat the value.
absl::Status CheckHeader(std::string_view name, std::string_view value);

// Whether a request to an https:// URL failed because the server answered in plain HTTP.
bool ServerLacksTls(const absl::Status& failure);

}  // namespace everflame
