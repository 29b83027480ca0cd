#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>
#include <optional>

#include "userspace/collector/record/raw_batch.h"
#include "userspace/kernel/record.h"
#include "userspace/process/lost_cpu.h"

namespace everflame {

struct ThreadTimes {
  int64_t cpu_ns = 0;
  int64_t blocked_ns = 0;
  int64_t runqueue_ns = 0;
};

// The kernel's exact account of a thread at one moment.
struct Checkpoint {
  int64_t tracked_since_ns = 0;
  ThreadTimes totals;  // With `wait`.
  Wait wait;           // The one in progress, if any. Its end is the checkpoint's time.
  std::optional<SampleKey> waiting_in;
  std::optional<SampleKey> last_wait;  // Stands for short waits of which none was sampled.
  bool is_final = false;               // The wait in progress will not be reported when it ends.
  int64_t blocked_unseen_ns = 0;       // The part of the total whose stacks were lost.
  SampleKey unseen;                    // Stands for all time without a stack.
  bool all_cpus_sampled = true;
  std::function<LostCpu()> lost_cpu;  // The whole machine's, of late.
};

struct SamplingRates {
  int64_t cpu_period_ns = 0;      // 0 if the CPU is not sampled.
  int64_t wait_threshold_ns = 0;  // 0 if waits are not tracked.
};

// Holds one thread's samples until its next checkpoint, then scales them to the exact totals.
// Samples say where the time went, and the kernel says how much there was: so noise, lost samples
// and changes of rate can shift time between a thread's stacks, but not change its sum. There is
// one for each thread of a machine, so it is small while it holds nothing.
class ThreadLedger {
 public:
  using Output = std::function<void(RawSample)>;

  explicit ThreadLedger(int64_t start_ns) : settled_until_ns_(start_ns) {}

  void AddTick(const SampleKey& key, int64_t weight_ns);
  // A weight that differs from the wait's length means that it was sampled.
  void AddWait(const SampleKey& key, Wait wait, int64_t weight_ns);
  void AddWaitInProgress(const SampleKey& key, Wait wait);

  // Call this for a wait that is a sample. A checkpoint may book the same wait again.
  void CountStack(const SampleKey& key) { ++AmountsOf(key).stacks; }

  void Settle(const Checkpoint& checkpoint, SamplingRates rates, const Output& output);
  // Gives out the samples as they are, when no checkpoint will come.
  void Flush(const Output& output);

  bool has_ticks() const { return pending_ && Sum(&Amounts::cpu).estimated_ns > 0; }
  bool HasBookedStartOf(Wait wait) const {
    return wait.end_ns - wait.length_ns() < waits_reported_until_ns_;
  }
  int64_t settled_until_ns() const { return settled_until_ns_; }

 private:
  // Time that was measured whole, and time that a sample stands for.
  struct Amount {
    double measured_ns = 0;
    double estimated_ns = 0;
    double total_ns() const { return measured_ns + estimated_ns; }
  };
  struct Amounts {
    uint32_t stacks = 0;
    uint32_t ticks = 0;
    Amount cpu, blocked, runqueue;
    double interrupt_ns = 0;
  };
  using Field = Amount Amounts::*;
  using Pending = absl::flat_hash_map<SampleKey, Amounts>;

  Pending& pending();
  Amounts& AmountsOf(const SampleKey& key) { return pending()[key]; }
  Amount Sum(Field field) const;
  void ScaleEstimates(Field field, double factor);
  void SettleCpu(double owed_ns, int64_t period_ns, const Checkpoint& checkpoint);
  void SettleWaits(Field field, double owed_ns, const Checkpoint& checkpoint);
  void AddUnseenWaits(const Checkpoint& checkpoint, double owed_ns);
  void AddLostCpu(const Checkpoint& checkpoint, int64_t length_ns);

  std::unique_ptr<Pending> pending_;  // Null if it would be empty.
  int64_t settled_until_ns_;
  int64_t waits_reported_until_ns_ = 0;
  ThreadTimes reported_;
  int64_t reported_lost_ns_ = 0;
  int64_t reported_unseen_ns_ = 0;
  int64_t deferred_ns_ = 0;  // Of a wait that the last checkpoint saw without a stack.
};

}  // namespace everflame
