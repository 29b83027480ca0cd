#pragma once

#include <algorithm>

#include "userspace/base/clock.h"

namespace everflame {

// Limits the share of a thread's time that slow work for one target can take. Quick work is free,
// since the sampling rates bound it.
class TimeAllowance {
 public:
  // Runs `work` and returns true, unless the allowance is spent.
  template <typename Work>
  bool Run(const Work& work) {
    const int64_t start_ns = MonotonicNs();
    if (paid_until_ns_ - start_ns > kBurstNs * kEarningNsPerNs) return false;
    // The CPU clock takes a system call, so a reading that is nearly right is used again.
    if (start_ns - cpu_read_at_ns_ > kQuickNs / 2) {
      cpu_ns_ = ReadClockNs(CLOCK_THREAD_CPUTIME_ID);
      cpu_read_at_ns_ = start_ns;
    }
    work();
    if (MonotonicNs() - start_ns <= kQuickNs) return true;
    const int64_t spent_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID) - cpu_ns_;
    if (spent_ns > kQuickNs) {
      paid_until_ns_ = std::max(paid_until_ns_, MonotonicNs()) + spent_ns * kEarningNsPerNs;
    }
    return true;
  }

 private:
  static constexpr int64_t kQuickNs = 2 * kMillisecond;
  static constexpr int64_t kBurstNs = 500 * kMillisecond;
  static constexpr int64_t kEarningNsPerNs = 10;

  int64_t paid_until_ns_ = 0;
  int64_t cpu_ns_ = 0;
  int64_t cpu_read_at_ns_ = 0;
};

}  // namespace everflame
