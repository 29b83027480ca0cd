#pragma once

#include "exporters/prometheus/families.h"
#include "exporters/push/store_client.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/sink.h"

namespace everflame {

class Pusher;

// All the stores that the agent pushes to. None of them can hold up another, or sampling.
class Pushers final : public Sink {
 public:
  static constexpr int64_t kFlushNs = 5 * kSecond;
  // Pyroscope counts a profile wholly in one step of a graph, and Grafana's steps are of 15 s or
  // more. With windows of 10 s, every other step would be twice as high.
  static constexpr int64_t kStepNs = 15 * kSecond;

  Pushers();
  ~Pushers() override;

  // Only before Start(). The second store of a kind is called NAME_2.
  absl::Status Add(Protocol protocol, const StoreOptions& options);

  // Only before Start(), and after the last Add(). The caller holds the lock on `data_directory`.
  void KeepQueuesIn(const std::string& data_directory);
  // Only before any batch. If this is true, the stores that want steps get batches joined into
  // those, instead of windows, and a batch has to end every kStepNs.
  bool UseStepsIfWanted(int64_t window_ns);

  // Windows that came earlier have been kept.
  void Start();
  void Consume(std::shared_ptr<const Profile> window) override;
  void AddBatch(const Profile& batch);
  // Sends what is queued, for kFlushNs at most.
  void Stop();

  MetricFamilies Metrics() const;

 private:
  void CloseStep();

  std::vector<std::unique_ptr<Pusher>> pushers_;
  std::map<std::string, int> count_by_protocol_;
  size_t abandoned_requests_ = 0;

  bool uses_steps_ = false;
  std::optional<ProfileMerger> open_step_;
  int64_t open_step_ns_ = 0;
};

}  // namespace everflame
