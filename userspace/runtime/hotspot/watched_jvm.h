#pragma once

#include "userspace/base/cpu_quota.h"
#include "userspace/base/shared_budget.h"
#include "userspace/runtime/hotspot/jvm.h"
#include "userspace/runtime/hotspot/locks/java_locks.h"
#include "userspace/runtime/hotspot/meter.h"
#include "userspace/runtime/hotspot/threads/java_threads.h"
#include "userspace/runtime/runtime.h"

namespace everflame::hotspot {

// A JVM that has started up and can be read, with all that reads it.
class WatchedJvm {
 public:
  // `memory` is for the code and methods of all JVMs.
  WatchedJvm(std::unique_ptr<Vm> vm, int64_t process_start_ns, RuntimeContext& context,
             SharedBudget& memory);

  Jvm& jvm() { return jvm_; }
  const JvmMeter& meter() const { return meter_; }

  // Reads the counters and the list of threads now and then.
  void PollIfDue(int64_t now_ns);
  void TakeReadings(std::vector<MetricReading>& readings);
  void ReleaseMemory();

  // Calls `use` with JavaThreads::Describe(), unless the quota is spent.
  void DescribeThread(uint32_t inner_tid, std::string_view kernel_name,
                      absl::FunctionRef<void(std::optional<JavaThreads::Description>)> use);
  // As Runtime::Walk(). The JVM must have an unwinder.
  WalkEnd Walk(int64_t sample_ns, std::vector<Frame>& frames, Runtime::WalkAttempt attempt);
  // As Runtime::Annotate() and FindLockOwner(), for the JVM's locks.
  void AnnotateLock(const Record& record, const Stack& stack, SampleAnnotations& annotations);
  LockOwner FindLockOwner(uint32_t inner_tid, const Stack& stack);

 private:
  // A process that poses as a JVM chooses how long its structures take to read.
  template <typename Work>
  void WithinQuota(const Work& work) {
    if (!quota_.Run(work)) ++context_.discarded["jvm_reads_too_slow"];
  }

  void PollThreads(int64_t now_ns);
  WalkEnd WalkUntilValid(int64_t sample_ns, std::vector<Frame>& frames,
                         Runtime::WalkAttempt attempt);

  RuntimeContext& context_;
  const int64_t start_ns_;
  SharedBudget::Share memory_;
  CpuQuota quota_{/*share_denominator=*/10, /*burst_ns=*/500 * kMillisecond};
  TokenBucket polls_{kMillisecond};  // Spares a burst of records the clock.
  Jvm jvm_;
  JavaThreads threads_;
  JavaLocks locks_;
  JvmMeter meter_;
};

}  // namespace everflame::hotspot
