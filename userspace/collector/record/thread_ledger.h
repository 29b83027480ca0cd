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
  int64_t throttled_ns = 0;  // A part of runqueue_ns.
};

// What the two parts of a wait stand for. One that differs from its part's length was sampled.
struct WaitWeights {
  int64_t blocked_ns = 0;
  int64_t runqueue_ns = 0;
};

struct WaitPart {
  TimePart part = TimePart::kBlocked;
  int64_t start_ns = 0;
  int64_t length_ns = 0;
  int64_t weight_ns = 0;  // 0 if it is absent, or was not picked.
};

// In the order of time.
std::array<WaitPart, 3> PartsOfWait(Wait wait, WaitWeights weights);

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

  explicit ThreadLedger(int64_t start_ns, bool keeps_all_moments = false)
      : settled_until_ns_(start_ns), keeps_all_moments_(keeps_all_moments) {}

  void AddTick(const SampleKey& key, int64_t weight_ns, int64_t time_ns = 0);
  void AddWait(const SampleKey& key, Wait wait, WaitWeights weights);
  // It counts only if the wait's end, which tells more, does not come before the next Settle().
  void AddWaitInProgress(const SampleKey& key, Wait wait);

  // Call this for a wait that is a sample. A checkpoint may book the same wait again.
  void CountStack(const SampleKey& key) { ++AmountsOf(key).stacks; }

  void Settle(const Checkpoint& checkpoint, SamplingRates rates, const Output& output);
  // Gives out the samples as they are, when no checkpoint will come.
  void Flush(const Output& output) { Flush(output, settled_until_ns_); }

  bool has_ticks() const { return pending_ && Sum(&Amounts::cpu).estimated_ns > 0; }
  bool HasBookedStartOf(Wait wait) const {
    return wait.start_ns() < waits_reported_until_ns_ || ContinuesProvisional(wait);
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
    Amount cpu, blocked, runqueue, throttled;
    double interrupt_ns = 0;
    std::vector<RawMoment> moments;
  };
  using Field = Amount Amounts::*;
  using Pending = absl::flat_hash_map<SampleKey, Amounts>;

  bool ContinuesProvisional(Wait wait) const {
    return provisional_ && wait.start_ns() < provisional_->second.end_ns;
  }
  void BookProvisional();
  void Book(const SampleKey& key, Wait wait, WaitWeights weights, bool has_ended);
  void BookInProgress(const SampleKey& key, Wait wait);
  void Flush(const Output& output, int64_t from_ns);
  Pending& pending();
  Amounts& AmountsOf(const SampleKey& key) { return pending()[key]; }
  Amount Sum(Field field) const;
  void ScaleEstimates(Field field, double factor);
  void SettleCpu(double owed_ns, int64_t period_ns, const Checkpoint& checkpoint);
  void SettleWaits(Field field, double owed_ns, const Checkpoint& checkpoint);
  void AddUnseenWaits(const Checkpoint& checkpoint, double owed_ns);
  void AddLostCpu(const Checkpoint& checkpoint, int64_t length_ns);

  std::unique_ptr<Pending> pending_;  // Null if it would be empty.
  std::unique_ptr<std::pair<SampleKey, Wait>> provisional_;
  int64_t settled_until_ns_;
  int64_t waits_reported_until_ns_ = 0;
  ThreadTimes reported_;
  int64_t reported_lost_ns_ = 0;
  int64_t reported_unseen_ns_ = 0;
  int64_t deferred_ns_ = 0;  // Of a wait that the last checkpoint saw without a stack.
  bool keeps_all_moments_;
};

}  // namespace everflame
