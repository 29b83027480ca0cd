#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "userspace/metadata/kubernetes/pod.h"
#include "userspace/net/http_client.h"

namespace everflame {

// How to reach the API server.
struct ApiAccess {
  std::string server;  // A URL without a final slash.
  std::string token;
  TlsMaterial tls;
};

// Lists and watches one node's pods. Errors are OutOfRange if a version has expired,
// PermissionDenied for 401 and 403, DeadlineExceeded for silence, Cancelled, and Unavailable.
class PodRequests {
 public:
  struct Options {
    // Asked before each request, since tokens and certificates are rotated.
    std::function<absl::StatusOr<ApiAccess>()> read_access;
    PodSchema schema;
    int64_t response_timeout_ns = 15 * kSecond;
    int64_t silence_timeout_ns = 150 * kSecond;
  };
  struct Listing {
    std::vector<Pod> pods;
    std::string resource_version;
  };

  // `on_discard` hears why an object was skipped.
  PodRequests(Options options, std::function<bool()> cancelled,
              std::function<void(const char* reason)> on_discard);

  absl::StatusOr<Listing> List();
  // Returns OK when the server ends the stream, as it does after some minutes.
  absl::Status Watch(const std::string& resource_version, int seconds,
                     const std::function<void()>& on_open,
                     const std::function<void(const PodEvent&)>& on_event);

  // The pause that the last response asked for; 0 if none.
  int64_t retry_after_ns() const { return retry_after_ns_; }

 private:
  absl::Status Stream(const std::string& query, int64_t timeout_ns,
                      const std::function<absl::Status(std::string_view)>& on_bytes);

  const Options options_;
  const std::function<bool()> cancelled_;
  const std::function<void(const char*)> on_discard_;
  std::unique_ptr<HttpClient> http_;
  int64_t retry_after_ns_ = 0;
};

}  // namespace everflame
