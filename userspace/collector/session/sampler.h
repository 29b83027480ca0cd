#pragma once

#include "userspace/base/cpu_quota.h"
#include "userspace/collector/session/budgets.h"
#include "userspace/collector/session/rate_controller.h"
#include "userspace/kernel/cost_meter.h"

namespace everflame {

// The draining thread's work, step by step: keeps the kernel's buffers empty, steers the rates,
// and ends batches with a sweep.
class Sampler {
 public:
  Sampler(std::unique_ptr<KernelSource> source, const Budgets& budgets);

  // Takes up the threads that already exist.
  absl::Status Begin();
  // Sleeps until `deadline_ns` at the latest, then handles what has arrived.
  void Step(int64_t deadline_ns);
  void Wake() { source_->Wake(); }

  // These give way when the rest of the agent lacks memory or time.
  void SetOverloaded(bool overloaded) { rates_.SetOverloaded(MonotonicNs(), overloaded); }
  void IgnoreNewThreads(bool ignore) { recorder_.IgnoreNewThreads(ignore); }
  void ReleaseCaches(Pressure pressure) { recorder_.ReleaseCaches(pressure); }
  void ReviewWith(std::function<void()> review) { review_ = std::move(review); }

  bool WantsBatchEnd() const { return recorder_.WantsBatchEnd(); }
  size_t PendingBytes() const { return recorder_.PendingBytes(); }
  int64_t batch_start_ns() const { return batch_start_ns_; }
  RawBatch EndBatch(bool is_last);

  SessionStats stats() const;

 private:
  void Review();
  void Steer();
  void LookAhead();
  // Returns the CPU time that it took.
  int64_t SweepWithinBatch();
  void TakeUpThreads();
  void RefreshCpus(bool thorough);

  std::unique_ptr<KernelSource> source_;
  Recorder recorder_;
  RateController rates_;
  const DrainIntervals drain_;
  std::optional<CostMeter> cost_;
  std::function<void()> review_;
  kernel_losses steered_losses_{};
  int64_t steered_ns_ = 0;
  int64_t batch_start_ns_ = 0;
  int64_t batch_start_unix_ns_ = 0;
  int64_t hurry_until_ns_ = 0;
  int64_t live_process_until_ns_ = 0;
  int64_t next_sweep_ns_ = INT64_MAX;
  int64_t next_look_ahead_ns_ = INT64_MAX;
  CpuQuota take_up_quota_{/*share_denominator=*/100, /*burst_ns=*/0};
  bool has_readmitted_ = false;
  bool has_needed_live_process_ = false;
  TokenBucket cpu_refreshes_{kSecond};
  TokenBucket thorough_cpu_checks_{10 * kSecond};
  bool reported_cpu_failure_ = false;
};

}  // namespace everflame
