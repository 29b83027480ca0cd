#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <optional>

#include "userspace/collector/raw_profile.h"

namespace everflame {

struct ThreadTimes {
  int64_t cpu_ns = 0;
  int64_t blocked_ns = 0;
  int64_t runqueue_ns = 0;
};

// A wait that lasted until `end_ns`: first blocked, then runnable.
struct Wait {
  int64_t end_ns = 0;
  int64_t blocked_ns = 0;
  int64_t runqueue_ns = 0;

  int64_t length_ns() const { return blocked_ns + runqueue_ns; }
};

// The kernel's exact account of a thread at one moment.
struct Checkpoint {
  int64_t tracked_since_ns = 0;
  ThreadTimes totals;  // With `wait`.
  Wait wait;           // The one in progress, if any. Its end is the checkpoint's time.
  std::optional<Situation> waiting_in;
  bool exited = false;
  int64_t blocked_unseen_ns = 0;  // The part of the total whose stacks were lost.
  Situation unseen;               // Stands for that part.
};

struct SamplingRates {
  int64_t cpu_period_ns = 0;      // 0 if the CPU is not sampled.
  int64_t wait_threshold_ns = 0;  // 0 if waits are not tracked.
};

// Holds one thread's samples until its next checkpoint, then scales them to the exact totals.
// Samples say where the time went, and the kernel says how much there was: so noise, lost samples
// and changes of rate can shift time between a thread's stacks, but not change its sum.
class ThreadLedger {
 public:
  using Output = std::function<void(RawSample)>;

  explicit ThreadLedger(int64_t start_ns) : settled_until_ns_(start_ns) {}

  void AddTick(const Situation& situation, int64_t weight_ns);
  // A weight that differs from the wait's length means that it was sampled.
  void AddWait(const Situation& situation, Wait wait, int64_t weight_ns);

  // Call this for a wait that is a sample. A checkpoint may book the same wait again.
  void CountStack(const Situation& situation) { ++pending_[situation].stacks; }

  void Settle(const Checkpoint& checkpoint, SamplingRates rates, const Output& output);
  // Gives out the samples as they are, when no checkpoint will come.
  void Flush(const Output& output);

 private:
  // Time that was measured whole, and time that a sample stands for.
  struct Amount {
    double measured_ns = 0;
    double estimated_ns = 0;
    double total_ns() const { return measured_ns + estimated_ns; }
  };
  struct Amounts {
    uint32_t stacks = 0;
    int64_t ticks = 0;
    Amount cpu, blocked, runqueue;
  };
  using Field = Amount Amounts::*;

  Amount Sum(Field field) const;
  void Scale(Field field, double measured_factor, double estimated_factor);
  void SettleCpu(double owed_ns, int64_t period_ns);
  void SettleWaits(Field field, double owed_ns, double least_to_correct_ns);
  void AddUnseenWaits(const Checkpoint& checkpoint, double owed_ns);
  void AddStolenTime(const Checkpoint& checkpoint, int64_t length_ns);

  absl::flat_hash_map<Situation, Amounts> pending_;
  std::optional<Situation> last_wait_;
  int64_t settled_until_ns_;
  int64_t waits_reported_until_ns_ = 0;
  ThreadTimes reported_;
  int64_t reported_stolen_ns_ = 0;
  int64_t reported_unseen_ns_ = 0;
  int64_t deferred_ns_ = 0;  // Of a wait that the last checkpoint saw without a stack.
};

}  // namespace everflame
