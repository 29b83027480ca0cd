#include "userspace/collector/thread_ledger.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

// Below this many periods a thread may well have no sample. Scaling only the ones that do would
// lose the time of the others, so such threads keep their samples' own, unbiased weights.
constexpr int64_t kPeriodsToCalibrate = 5;
constexpr int64_t kThresholdsToCalibrate = 2;

// What is still to be reported of `total_ns`. More than the period's length can be owed only if
// earlier samples were lost, and that time is given up.
double Owed(int64_t total_ns, int64_t& reported_ns, int64_t length_ns) {
  reported_ns = std::max(reported_ns, total_ns - length_ns);
  return static_cast<double>(total_ns - reported_ns);
}

}  // namespace

void ThreadLedger::AddTick(const Situation& situation, int64_t weight_ns) {
  Amounts& amounts = pending_[situation];
  ++amounts.stacks;
  ++amounts.ticks;
  amounts.cpu.estimated_ns += static_cast<double>(weight_ns);
}

void ThreadLedger::AddWait(const Situation& situation, Wait wait, int64_t weight_ns) {
  if (wait.length_ns() <= 0) return;
  const bool measured = weight_ns == wait.length_ns();
  const double factor = static_cast<double>(weight_ns) / static_cast<double>(wait.length_ns());
  // A checkpoint during the wait has reported its beginning.
  const int64_t new_ns =
      std::clamp<int64_t>(wait.end_ns - waits_reported_until_ns_, 0, wait.length_ns());
  const int64_t runqueue_ns = std::min(new_ns, wait.runqueue_ns);

  Amounts& amounts = pending_[situation];
  const auto part = measured ? &Amount::measured_ns : &Amount::estimated_ns;
  amounts.runqueue.*part += factor * static_cast<double>(runqueue_ns);
  amounts.blocked.*part += factor * static_cast<double>(new_ns - runqueue_ns);
  if (wait.blocked_ns > 0) last_wait_ = situation;
}

ThreadLedger::Amount ThreadLedger::Sum(Field field) const {
  Amount sum;
  for (const auto& [situation, amounts] : pending_) {
    sum.measured_ns += (amounts.*field).measured_ns;
    sum.estimated_ns += (amounts.*field).estimated_ns;
  }
  return sum;
}

void ThreadLedger::Scale(Field field, double measured_factor, double estimated_factor) {
  for (auto& [situation, amounts] : pending_) {
    (amounts.*field).measured_ns *= measured_factor;
    (amounts.*field).estimated_ns *= estimated_factor;
  }
}

void ThreadLedger::SettleCpu(double owed_ns, int64_t period_ns) {
  const double sampled_ns = Sum(&Amounts::cpu).estimated_ns;
  if (sampled_ns > 0 && owed_ns >= static_cast<double>(kPeriodsToCalibrate * period_ns)) {
    Scale(&Amounts::cpu, 1, owed_ns / sampled_ns);
  }
}

void ThreadLedger::SettleWaits(Field field, double owed_ns, double least_to_correct_ns) {
  const Amount sum = Sum(field);
  const double unexplained_ns = std::max(0.0, owed_ns - sum.measured_ns);
  if (unexplained_ns < least_to_correct_ns) return;
  if (sum.estimated_ns > 0) {
    Scale(field, 1, unexplained_ns / sum.estimated_ns);
  } else if (unexplained_ns > 0 && last_wait_) {
    (pending_[*last_wait_].*field).estimated_ns = unexplained_ns;
  }
}

// Their time must not go to the waits that happened to keep their stacks.
void ThreadLedger::AddUnseenWaits(const Checkpoint& checkpoint, double owed_ns) {
  const int64_t new_ns = checkpoint.blocked_unseen_ns - reported_unseen_ns_;
  if (new_ns <= 0) return;
  reported_unseen_ns_ = checkpoint.blocked_unseen_ns;
  const double room_ns = std::max(0.0, owed_ns - Sum(&Amounts::blocked).total_ns());
  pending_[checkpoint.unseen].blocked.measured_ns += std::min(static_cast<double>(new_ns), room_ns);
}

// A hypervisor can take the CPU from a running thread. The thread's CPU clock stops, and it is
// runnable without a CPU, wherever it was running.
void ThreadLedger::AddStolenTime(const Checkpoint& checkpoint, int64_t length_ns) {
  const ThreadTimes& totals = checkpoint.totals;
  const int64_t stolen_ns = checkpoint.wait.end_ns - checkpoint.tracked_since_ns - totals.cpu_ns -
                            totals.blocked_ns - totals.runqueue_ns;
  const double owed_ns = Owed(stolen_ns, reported_stolen_ns_, length_ns);
  const double cpu_ns = Sum(&Amounts::cpu).total_ns();
  // The clock of a running thread lags by as much as a scheduler tick.
  if (cpu_ns == 0 || owed_ns < static_cast<double>(std::max(length_ns / 100, 10 * kMillisecond))) {
    return;
  }
  for (auto& [situation, amounts] : pending_) {
    amounts.runqueue.estimated_ns += owed_ns * amounts.cpu.total_ns() / cpu_ns;
  }
  reported_stolen_ns_ = stolen_ns;
  reported_.runqueue_ns -= std::llround(owed_ns);  // It is no part of the kernel's total.
}

void ThreadLedger::Settle(const Checkpoint& checkpoint, SamplingRates rates, const Output& output) {
  const Wait& wait = checkpoint.wait;
  const int64_t length_ns = std::max<int64_t>(0, wait.end_ns - settled_until_ns_);
  ThreadTimes totals = checkpoint.totals;
  if (rates.cpu_period_ns != 0) {
    SettleCpu(Owed(totals.cpu_ns, reported_.cpu_ns, length_ns), rates.cpu_period_ns);
  }
  if (rates.wait_threshold_ns != 0) {
    // The switch itself counts both as CPU time and as waiting.
    const int64_t lived_ns = wait.end_ns - checkpoint.tracked_since_ns;
    totals.blocked_ns = std::min(totals.blocked_ns, lived_ns - totals.cpu_ns - totals.runqueue_ns);
    const int64_t span_ns =
        length_ns + std::exchange(deferred_ns_, checkpoint.waiting_in ? 0 : wait.length_ns());
    if (checkpoint.waiting_in) {
      AddWait(*checkpoint.waiting_in, wait, wait.length_ns());
      waits_reported_until_ns_ = wait.end_ns;
    } else {
      totals.blocked_ns -= wait.blocked_ns;  // It is reported when it ends, with its stack.
      totals.runqueue_ns -= wait.runqueue_ns;
    }
    const auto least_ns = static_cast<double>(
        checkpoint.exited ? kThresholdsToCalibrate * rates.wait_threshold_ns : 0);
    const double blocked_ns = Owed(totals.blocked_ns, reported_.blocked_ns, span_ns);
    AddUnseenWaits(checkpoint, blocked_ns);
    SettleWaits(&Amounts::blocked, blocked_ns, least_ns);
    SettleWaits(&Amounts::runqueue, Owed(totals.runqueue_ns, reported_.runqueue_ns, span_ns),
                least_ns);
    AddStolenTime(checkpoint, length_ns);
  }
  settled_until_ns_ = wait.end_ns;
  Flush(output);
}

void ThreadLedger::Flush(const Output& output) {
  for (const auto& [situation, amounts] : pending_) {
    RawSample sample{.situation = situation,
                     .stacks = amounts.stacks,
                     .ticks = amounts.ticks,
                     .cpu_ns = std::llround(amounts.cpu.total_ns()),
                     .blocked_ns = std::llround(amounts.blocked.total_ns()),
                     .runqueue_ns = std::llround(amounts.runqueue.total_ns())};
    reported_.cpu_ns += sample.cpu_ns;
    reported_.blocked_ns += sample.blocked_ns;
    reported_.runqueue_ns += sample.runqueue_ns;
    output(std::move(sample));
  }
  pending_ = {};
}

}  // namespace everflame
