#include "userspace/collector/record/thread_ledger.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

// Ticks are missed while a hypervisor holds a CPU, so samples may stand for more than their weight.
constexpr double kMaxCpuScale = 4;
// The clock of a thread on a CPU without ticks is brought up to date once a second.
constexpr int64_t kMaxClockLagNs = 2 * kSecond;

// What is still to be reported of `total_ns`. More than the batch's length can be owed only by a
// thread that was ignored for a while, and that time is given up.
double Owed(int64_t total_ns, int64_t& reported_ns, int64_t length_ns) {
  reported_ns = std::max(reported_ns, total_ns - length_ns);
  return static_cast<double>(std::max<int64_t>(0, total_ns - reported_ns));
}

// Makes the moments add up to the sample. Time that none explains lay anywhere in the given span.
void FitMoments(RawSample& sample, int64_t from_ns, int64_t to_ns) {
  for (const TimePart part : kTimeParts) {
    int64_t unexplained_ns = sample.*RawSample::FieldOf(part);
    double estimated_ns = 0;
    for (const RawMoment& moment : sample.moments) {
      if (moment.part != part) continue;
      unexplained_ns -= moment.is_measured ? moment.weight : 0;
      estimated_ns += moment.is_measured ? 0 : static_cast<double>(moment.weight);
    }
    if (estimated_ns == 0) {
      if (unexplained_ns <= 0) continue;
      sample.moments.push_back({part, false, from_ns, to_ns - from_ns, unexplained_ns});
      continue;
    }
    const double factor = static_cast<double>(std::max<int64_t>(unexplained_ns, 0)) / estimated_ns;
    for (RawMoment& moment : sample.moments) {
      if (moment.part != part || moment.is_measured) continue;
      moment.weight = std::llround(factor * static_cast<double>(moment.weight));
    }
  }
}

}  // namespace

std::array<WaitPart, 3> PartsOfWait(Wait wait, WaitWeights weights) {
  const int64_t woken_ns = wait.end_ns - wait.runqueue_ns;
  const int64_t throttled_ns = std::min(wait.throttled_ns, wait.runqueue_ns);
  const int64_t queued_ns = wait.runqueue_ns - throttled_ns;
  const auto weight_of = [&](int64_t ns) -> int64_t {
    if (ns == 0 || weights.runqueue_ns == wait.runqueue_ns) return ns;
    return std::llround(static_cast<double>(weights.runqueue_ns) * static_cast<double>(ns) /
                        static_cast<double>(wait.runqueue_ns));
  };
  return {{{TimePart::kBlocked, wait.start_ns(), wait.blocked_ns,
            wait.blocked_ns > 0 ? weights.blocked_ns : 0},
           {TimePart::kThrottled, woken_ns, throttled_ns, weight_of(throttled_ns)},
           {TimePart::kRunQueue, woken_ns + throttled_ns, queued_ns, weight_of(queued_ns)}}};
}

ThreadLedger::Pending& ThreadLedger::pending() {
  if (!pending_) pending_ = std::make_unique<Pending>();
  return *pending_;
}

void ThreadLedger::AddTick(const SampleKey& key, int64_t weight_ns, int64_t time_ns) {
  Amounts& amounts = AmountsOf(key);
  ++amounts.stacks;
  ++amounts.ticks;
  amounts.cpu.estimated_ns += static_cast<double>(weight_ns);
  if (keeps_all_moments_) amounts.moments.push_back({.start_ns = time_ns, .weight = weight_ns});
}

void ThreadLedger::Book(const SampleKey& key, Wait wait, WaitWeights weights, bool has_ended) {
  Amounts& amounts = AmountsOf(key);
  for (const WaitPart& part : PartsOfWait(wait, weights)) {
    if (part.weight_ns == 0) continue;
    const int64_t end_ns = part.start_ns + part.length_ns;
    const bool measured = part.weight_ns == part.length_ns;
    // A checkpoint during the wait has reported its beginning.
    const int64_t new_ns =
        std::clamp<int64_t>(end_ns - waits_reported_until_ns_, 0, part.length_ns);
    const double weight_ns = static_cast<double>(part.weight_ns) * static_cast<double>(new_ns) /
                             static_cast<double>(part.length_ns);
    Amount& amount = part.part == TimePart::kBlocked    ? amounts.blocked
                     : part.part == TimePart::kRunQueue ? amounts.runqueue
                                                        : amounts.throttled;
    (measured ? amount.measured_ns : amount.estimated_ns) += weight_ns;
    if (keeps_all_moments_ && new_ns > 0) {
      amounts.moments.push_back(
          {part.part, measured, end_ns - new_ns, new_ns, std::llround(weight_ns)});
    } else if (!keeps_all_moments_ && has_ended && part.length_ns >= kShortestKeptWaitNs) {
      amounts.moments.push_back({part.part, true, part.start_ns, part.length_ns, part.length_ns});
    }
  }
}

void ThreadLedger::BookInProgress(const SampleKey& key, Wait wait) {
  if (wait.length_ns() > 0) Book(key, wait, {wait.blocked_ns, wait.runqueue_ns}, false);
  waits_reported_until_ns_ = wait.end_ns;
}

void ThreadLedger::BookProvisional() {
  if (const auto seen = std::move(provisional_)) BookInProgress(seen->first, seen->second);
}

void ThreadLedger::AddWait(const SampleKey& key, Wait wait, WaitWeights weights) {
  if (ContinuesProvisional(wait)) provisional_.reset();
  BookProvisional();
  Book(key, wait, weights, /*has_ended=*/true);
}

void ThreadLedger::AddWaitInProgress(const SampleKey& key, Wait wait) {
  if (!ContinuesProvisional(wait)) BookProvisional();
  provisional_ = std::make_unique<std::pair<SampleKey, Wait>>(key, wait);
}

ThreadLedger::Amount ThreadLedger::Sum(Field field) const {
  Amount sum;
  if (!pending_) return sum;
  for (const auto& [key, amounts] : *pending_) {
    sum.measured_ns += (amounts.*field).measured_ns;
    sum.estimated_ns += (amounts.*field).estimated_ns;
  }
  return sum;
}

void ThreadLedger::ScaleEstimates(Field field, double factor) {
  for (auto& [key, amounts] : pending()) (amounts.*field).estimated_ns *= factor;
}

// CPU time that the samples cannot plausibly stand for was spent where none could be taken.
void ThreadLedger::SettleCpu(double owed_ns, int64_t period_ns, const Checkpoint& checkpoint) {
  const double sampled_ns = Sum(&Amounts::cpu).estimated_ns;
  const auto period = static_cast<double>(period_ns);
  const double missed_by_chance_ns = 3 * std::sqrt(sampled_ns * period) + 4 * period;
  const double most_ns =
      (checkpoint.all_cpus_sampled ? kMaxCpuScale : 1) * sampled_ns + missed_by_chance_ns;
  if (sampled_ns > 0 && owed_ns <= most_ns) {
    ScaleEstimates(&Amounts::cpu, owed_ns / sampled_ns);
  } else if (owed_ns > 0) {
    AmountsOf(checkpoint.unseen).cpu.measured_ns += owed_ns - sampled_ns;
  }
}

void ThreadLedger::SettleWaits(Field field, double owed_ns, const Checkpoint& checkpoint) {
  const Amount sum = Sum(field);
  const double unexplained_ns = std::max(0.0, owed_ns - sum.measured_ns);
  if (sum.estimated_ns > 0) {
    ScaleEstimates(field, unexplained_ns / sum.estimated_ns);
  } else if (unexplained_ns > 0) {
    const SampleKey& place = checkpoint.last_wait ? *checkpoint.last_wait : checkpoint.unseen;
    (AmountsOf(place).*field).estimated_ns = unexplained_ns;
  }
}

// Their time must not go to the waits that happened to keep their stacks.
void ThreadLedger::AddUnseenWaits(const Checkpoint& checkpoint, double owed_ns) {
  const int64_t new_ns = checkpoint.blocked_unseen_ns - reported_unseen_ns_;
  if (new_ns <= 0) return;
  reported_unseen_ns_ = checkpoint.blocked_unseen_ns;
  const double room_ns = std::max(0.0, owed_ns - Sum(&Amounts::blocked).total_ns());
  AmountsOf(checkpoint.unseen).blocked.measured_ns +=
      std::min(static_cast<double>(new_ns), room_ns);
}

// A running thread's CPU clock stops while a hypervisor takes the CPU, and on some kernels during
// interrupts. The kernel does not say which of the two a thread suffered, so the machine's totals
// divide the time. What they cannot explain is only the lag of the clock.
void ThreadLedger::AddLostCpu(const Checkpoint& checkpoint, int64_t length_ns) {
  const ThreadTimes& totals = checkpoint.totals;
  const int64_t lost_ns = checkpoint.wait.end_ns - checkpoint.tracked_since_ns - totals.cpu_ns -
                          totals.blocked_ns - totals.runqueue_ns;
  const double owed_ns = Owed(lost_ns, reported_lost_ns_, length_ns);
  const double cpu_ns = Sum(&Amounts::cpu).total_ns();
  if (cpu_ns == 0 || owed_ns < static_cast<double>(std::max(length_ns / 100, 10 * kMillisecond))) {
    return;
  }
  const LostCpu machine = checkpoint.lost_cpu();
  const auto machine_ns = static_cast<double>(machine.stolen_ns + machine.interrupt_ns);
  if (machine_ns == 0) return;
  const double share = std::min(owed_ns / machine_ns, 1.0);
  const double stolen_ns = share * static_cast<double>(machine.stolen_ns);
  const double interrupt_ns = share * static_cast<double>(machine.interrupt_ns);
  for (auto& [key, amounts] : pending()) {
    amounts.runqueue.estimated_ns += stolen_ns * amounts.cpu.total_ns() / cpu_ns;
    amounts.interrupt_ns += interrupt_ns * amounts.cpu.total_ns() / cpu_ns;
  }
  reported_lost_ns_ += std::llround(stolen_ns + interrupt_ns);
  reported_.runqueue_ns -= std::llround(stolen_ns);  // It is no part of the kernel's total.
}

void ThreadLedger::Settle(const Checkpoint& checkpoint, SamplingRates rates, const Output& output) {
  const Wait& wait = checkpoint.wait;
  const int64_t length_ns = std::max<int64_t>(0, wait.end_ns - settled_until_ns_);
  ThreadTimes totals = checkpoint.totals;
  BookProvisional();
  if (rates.cpu_period_ns != 0) {
    SettleCpu(Owed(totals.cpu_ns, reported_.cpu_ns, length_ns + kMaxClockLagNs),
              rates.cpu_period_ns, checkpoint);
  }
  if (rates.wait_threshold_ns != 0) {
    // The switch itself counts both as CPU time and as waiting.
    const int64_t lived_ns = wait.end_ns - checkpoint.tracked_since_ns;
    totals.blocked_ns = std::min(totals.blocked_ns, lived_ns - totals.cpu_ns - totals.runqueue_ns);
    const bool defers = !checkpoint.waiting_in && !checkpoint.is_final;
    const int64_t span_ns = length_ns + std::exchange(deferred_ns_, defers ? wait.length_ns() : 0);
    if (defers) {
      totals.blocked_ns -= wait.blocked_ns;  // It is reported when it ends, with its stack.
      totals.runqueue_ns -= wait.runqueue_ns;
      totals.throttled_ns -= wait.throttled_ns;
    } else {
      BookInProgress(checkpoint.waiting_in ? *checkpoint.waiting_in : checkpoint.unseen, wait);
    }
    const double blocked_ns = Owed(totals.blocked_ns, reported_.blocked_ns, span_ns);
    AddUnseenWaits(checkpoint, blocked_ns);
    SettleWaits(&Amounts::blocked, blocked_ns, checkpoint);
    const double throttled_ns = Owed(totals.throttled_ns, reported_.throttled_ns, span_ns);
    const double runnable_ns = Owed(totals.runqueue_ns, reported_.runqueue_ns, span_ns);
    SettleWaits(&Amounts::throttled, std::min(throttled_ns, runnable_ns), checkpoint);
    SettleWaits(&Amounts::runqueue, runnable_ns - Sum(&Amounts::throttled).total_ns(), checkpoint);
    AddLostCpu(checkpoint, length_ns);
  }
  Flush(output, std::min(std::exchange(settled_until_ns_, wait.end_ns), wait.end_ns));
}

void ThreadLedger::Flush(const Output& output, int64_t from_ns) {
  BookProvisional();
  if (!pending_) return;
  for (auto& [key, amounts] : *pending_) {
    RawSample sample{.key = key,
                     .stacks = amounts.stacks,
                     .ticks = amounts.ticks,
                     .cpu_ns = std::llround(amounts.cpu.total_ns()),
                     .blocked_ns = std::llround(amounts.blocked.total_ns()),
                     .runqueue_ns = std::llround(amounts.runqueue.total_ns()),
                     .throttled_ns = std::llround(amounts.throttled.total_ns()),
                     .interrupt_ns = std::llround(amounts.interrupt_ns),
                     .moments = std::move(amounts.moments)};
    if (keeps_all_moments_) FitMoments(sample, from_ns, settled_until_ns_);
    reported_.cpu_ns += sample.cpu_ns;
    reported_.blocked_ns += sample.blocked_ns;
    reported_.runqueue_ns += sample.runqueue_ns + sample.throttled_ns;
    reported_.throttled_ns += sample.throttled_ns;
    output(std::move(sample));
  }
  pending_.reset();
}

}  // namespace everflame
