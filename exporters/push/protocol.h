#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "userspace/net/http_client.h"
#include "userspace/profile/profile.h"

namespace everflame {

namespace queue {
class Request;
}

using StoreLabels = std::map<std::string, std::string>;

class Payload;
using Payloads = std::vector<std::unique_ptr<Payload>>;

// The content of one request, kept compressed while it waits.
class Payload {
 public:
  virtual ~Payload() = default;

  // The same each time, ids included.
  virtual std::string Body() const = 0;
  // The same content in smaller requests; none if it cannot be divided.
  virtual Payloads Divide() const = 0;
  // A request of only these series; null if it has none of them.
  virtual std::unique_ptr<Payload> Only(std::span<const size_t> /*indices*/) const {
    return nullptr;
  }
  // Adds the parts from which Protocol::restore makes it again.
  virtual void Save(queue::Request& request) const = 0;

  // 0 if a store cannot refuse them one by one.
  virtual size_t series_count() const { return 0; }
  virtual size_t held_bytes() const = 0;
  // Before compression, which is how stores measure.
  virtual size_t plain_bytes() const = 0;
};

// For a Pyroscope. With more, libcurl would open further HTTP/2 connections.
inline constexpr size_t kMaxSeriesAtOnce = 100;

inline bool IsTransientStatus(int status) {
  return status == 408 || status == 429 || status >= 500;
}

// How to talk to one kind of store.
struct Protocol {
  std::string name;
  std::string path;
  bool path_is_default = false;  // A URL's own path replaces it, instead of going before it.
  HttpHeaders headers;           // Not for gRPC.
  std::string grpc_path;         // Empty if it has no gRPC service.
  bool is_gzipped = false;       // Whether a payload's body is.
  // Makes a payload's body into what the store takes without gRPC, if that differs.
  std::string (*to_plain_http)(const std::string& body) = nullptr;

  size_t max_request_bytes = 0;
  size_t max_bytes_per_second = 0;  // 0 if the store has no such limit.
  int64_t max_age_ns = 0;           // Retries end here.
  bool is_cumulative = false;       // Encoding the latest window makes earlier ones needless.
  bool wants_steps = false;         // See Pushers::kStepNs.

  // Turns a window into requests of at most `max_bytes`. Only ever called on one thread.
  std::function<Payloads(const Profile& window, size_t max_bytes)> encode;
  std::function<std::unique_ptr<Payload>(const queue::Request&)> restore;
  bool (*may_retry)(int status) = IsTransientStatus;
  // The reason, if a successful response says that some of the request was refused.
  std::optional<std::string> (*find_refusal)(std::string_view response) = nullptr;
  // Pyroscope takes each series of a request by itself. If one fails it keeps others, and does not
  // say which; nor does it know a series that comes again. So it gets a request for each.
  bool is_pyroscope = false;
  // If a store says this of an empty request, it is a Pyroscope too.
  std::string pyroscope_says;
};

// Each adds `labels` to the series that do not have them.
Protocol PyroscopeProtocol(StoreLabels labels);
Protocol ParcaProtocol(StoreLabels labels);
Protocol OtlpProtocol(StoreLabels labels);
// Sends the series on `metrics_page` as each window closes.
Protocol RemoteWriteProtocol(StoreLabels labels, std::function<std::string()> metrics_page);

}  // namespace everflame
