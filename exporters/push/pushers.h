#pragma once

#include "exporters/prometheus/families.h"
#include "exporters/push/store_client.h"
#include "userspace/profile/sink.h"

namespace everflame {

class Pusher;

// All the stores that the agent pushes to. None of them can hold up another, or sampling.
class Pushers final : public Sink {
 public:
  static constexpr int64_t kFlushNs = 5 * kSecond;

  Pushers();
  ~Pushers() override;

  // Only before Start(). The second store of a kind is called NAME_2.
  absl::Status Add(Protocol protocol, const StoreOptions& options);

  // Windows that came earlier have been kept.
  void Start();
  void Consume(std::shared_ptr<const Profile> window) override;
  // Sends what is queued, for kFlushNs at most.
  void Stop();

  MetricFamilies Metrics() const;

 private:
  std::vector<std::unique_ptr<Pusher>> pushers_;
  std::map<std::string, int> count_by_protocol_;
};

}  // namespace everflame
