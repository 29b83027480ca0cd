#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "userspace/net/http_client.h"
#include "userspace/profile/profile.h"

namespace everflame {

using StoreLabels = std::map<std::string, std::string>;

class Payload;
using Payloads = std::vector<std::unique_ptr<Payload>>;

// The content of one request, kept compressed while it waits.
class Payload {
 public:
  virtual ~Payload() = default;

  // The same each time, ids included, so that a store can recognise a retry.
  virtual std::string Body() const = 0;
  // The same content in smaller requests; none if it cannot be divided.
  virtual Payloads Divide() const = 0;
  virtual size_t held_bytes() const = 0;
  // Before compression, which is how stores measure.
  virtual size_t plain_bytes() const = 0;
};

inline bool IsTransientStatus(int status) {
  return status == 408 || status == 429 || status >= 500;
}

// How to talk to one kind of store.
struct Protocol {
  std::string name;
  std::string path;
  bool path_is_default = false;  // A URL's own path replaces it, instead of going before it.
  HttpHeaders headers;

  size_t max_request_bytes = 0;
  size_t max_bytes_per_second = 0;  // 0 if the store has no such limit.
  int64_t max_age_ns = 0;           // Retries end here.
  bool is_cumulative = false;       // Encoding the latest window makes earlier ones needless.

  // Turns a window into requests of at most `max_bytes`. Only ever called on one thread.
  std::function<Payloads(const Profile& window, size_t max_bytes)> encode;
  bool (*may_retry)(int status) = IsTransientStatus;
  // The reason, if a successful response says that some of the request was refused.
  std::optional<std::string> (*find_refusal)(std::string_view response) = nullptr;
};

// Each adds `labels` to the series that do not have them.
Protocol PyroscopeProtocol(StoreLabels labels);
Protocol ParcaProtocol(StoreLabels labels);
Protocol OtlpProtocol(StoreLabels labels);
// Sends the series on `metrics_page` as each window closes.
Protocol RemoteWriteProtocol(StoreLabels labels, std::function<std::string()> metrics_page);

}  // namespace everflame
