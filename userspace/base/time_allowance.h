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
    if (paid_until_ns_ != 0 && paid_until_ns_ - MonotonicNs() > kBurstNs * kEarningNsPerNs)
      return false;
    const int64_t start_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID);
    work();
    const int64_t spent_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID) - start_ns;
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
};

}  // namespace everflame
