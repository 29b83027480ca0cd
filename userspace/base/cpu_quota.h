#pragma once

#include "userspace/base/clock.h"
#include "userspace/base/token_bucket.h"

namespace everflame {

// Limits some work to one part in `share_denominator` of a thread's time, after a first `burst_ns`
// of CPU. Work that takes under a 250th of the burst is free, which spares it the CPU clock's
// system call. Without a burst, all work counts.
class CpuQuota {
 public:
  CpuQuota(int share_denominator, int64_t burst_ns)
      : free_ns_(burst_ns / 250), cpu_ns_left_(share_denominator, burst_ns + 1) {}

  // Runs `work` and returns true, unless the quota is spent.
  template <typename Work>
  bool Run(const Work& work) {
    const int64_t start_ns = MonotonicNs();
    if (!cpu_ns_left_.HasToken(start_ns)) return false;
    // A reading that is nearly right is used again.
    if (start_ns - cpu_read_at_ns_ >= free_ns_ / 2) {
      cpu_ns_ = ReadClockNs(CLOCK_THREAD_CPUTIME_ID);
      cpu_read_at_ns_ = start_ns;
    }
    work();
    const int64_t end_ns = MonotonicNs();
    if (end_ns - start_ns <= free_ns_) return true;
    const int64_t spent_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID) - cpu_ns_;
    if (spent_ns > free_ns_) cpu_ns_left_.Take(end_ns, spent_ns);
    return true;
  }

 private:
  int64_t free_ns_;
  TokenBucket cpu_ns_left_;
  int64_t cpu_ns_ = 0;
  int64_t cpu_read_at_ns_ = 0;
};

}  // namespace everflame
