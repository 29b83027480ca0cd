#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "userspace/base/clock.h"
#include "userspace/base/status.h"

namespace everflame {

// How long each thread has waited for a CPU so far, by its ID.
using RunDelaysNs = std::map<int, int64_t>;

// Those of this process. Empty if the kernel does not count them.
RunDelaysNs ReadOwnRunDelays();

// Tells an agent that is stuck from one that a busy machine starves, which a restart would only set
// back. So a stall is measured in time in which the agent could have run. Any thread may call it.
class Health {
 public:
  static constexpr int64_t kSamplingStallNs = 60 * kSecond;
  // This includes the start, and the symbolization of large files.
  static constexpr int64_t kDeliveryStallNs = 300 * kSecond;

  // When each of the two main threads last got anywhere, on the monotonic clock; 0 if it never has.
  struct Progress {
    int64_t sampling_ns = 0;
    int64_t delivery_ns = 0;
  };

  explicit Health(int64_t start_ns, std::function<RunDelaysNs()> read_delays = ReadOwnRunDelays)
      : read_delays_(std::move(read_delays)), checked_ns_(start_ns), delays_(read_delays_()) {}

  // Fails, with what has stalled, if only a restart can help.
  absl::Status Check(Progress progress, int64_t now_ns);

 private:
  double TakeStarvedShare(int64_t span_ns);

  const std::function<RunDelaysNs()> read_delays_;
  std::mutex mutex_;
  int64_t checked_ns_;
  RunDelaysNs delays_;
  int64_t sampling_stall_ns_ = 0;
  int64_t delivery_stall_ns_ = 0;
};

}  // namespace everflame
