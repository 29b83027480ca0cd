#include "userspace/collector/session/sampler.h"

#include <spdlog/spdlog.h>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

constexpr int64_t kHurryForNs = 2 * kSecond;
// NUMA balancing comes back to a page within a minute.
constexpr int64_t kHurryAfterGapNs = 70 * kSecond;

}  // namespace

Sampler::Sampler(std::unique_ptr<KernelSource> source, const Budgets& budgets)
    : source_(std::move(source)),
      recorder_(budgets.recorder, *source_),
      rates_(budgets.rates, budgets.wait_stacks_per_second, MonotonicNs()),
      drain_(budgets.drain) {
  recorder_.SetRates(budgets.rates);
  recorder_.ReviewWith([this] { Review(); });
  if (budgets.measure_bpf_cost) cost_.emplace(source_->programs());
  if (budgets.anticipates_exits) next_look_ahead_ns_ = 0;
  if (budgets.anticipates_exits && budgets.rates.wait_threshold_ns != 0) {
    next_sweep_ns_ = MonotonicNs() + kSecond;
  }
  const Target& target = budgets.kernel.target;
  if (target.kind == TARGET_COMMAND) recorder_.ExpectCommand(target.pids.at(0));
}

absl::Status Sampler::Begin() {
  batch_start_ns_ = MonotonicNs();
  cpu_refreshes_.Take(batch_start_ns_);
  thorough_cpu_checks_.Take(batch_start_ns_);
  batch_start_unix_ns_ = UnixNs();
  hurry_until_ns_ = batch_start_ns_ + kHurryForNs;
  // Getting to know many threads takes seconds, and the last ones' time must count meanwhile.
  absl::Status status = source_->Sweep(SWEEP_TRACKS, recorder_);
  if (status.ok()) status = source_->Sweep(SWEEP_REPORTS, recorder_);
  source_->programs().StopAwaitingFilter();
  return status;
}

void Sampler::Step(int64_t deadline_ns) {
  const int64_t now_ns = MonotonicNs();
  const int64_t interval_ns = now_ns < hurry_until_ns_          ? drain_.short_lived_ns
                              : now_ns < live_process_until_ns_ ? drain_.live_process_ns
                                                                : drain_.idle_ns;
  source_->Wait(std::min(deadline_ns - now_ns, interval_ns));
  steered_ns_ = MonotonicNs();  // A short drain is steered for as a whole.
  source_->Drain(recorder_);
  const Recorder::Activity activity = recorder_.EndDrain();
  const int64_t drained_ns = MonotonicNs();
  if (activity.urgency.code_is_short_lived || activity.saw_stack_gap) {
    const int64_t hurry_ns = activity.saw_stack_gap ? kHurryAfterGapNs : kHurryForNs;
    hurry_until_ns_ = std::max(hurry_until_ns_, drained_ns + hurry_ns);
  }
  if (activity.urgency.needs_live_process) live_process_until_ns_ = drained_ns + kHurryForNs;
  Steer();
  has_needed_live_process_ |= activity.urgency.needs_live_process;
  if (has_needed_live_process_ && now_ns >= next_look_ahead_ns_) LookAhead();
  if (now_ns >= next_sweep_ns_) SweepWithinBatch();
  has_readmitted_ |= recorder_.TakeHasReadmitted();
  if (has_readmitted_) TakeUpThreads();
  if (cpu_refreshes_.TryTake(drained_ns)) RefreshCpus(thorough_cpu_checks_.TryTake(drained_ns));
  if (cost_) cost_->Update(MonotonicNs());
}

// A runtime that has exited can no longer be read. It stops threads of its own first, which is the
// cue to drain. Its exit also ends the other threads' waits, and walking their stacks beforehand
// leaves what is needed in the caches.
void Sampler::LookAhead() {
  source_->programs().WakeAtThreadExits();
  if (rates_.rates().wait_threshold_ns == 0) return;
  const int64_t cost_ns = SweepWithinBatch();
  next_look_ahead_ns_ = MonotonicNs() + std::clamp(20 * cost_ns, 100 * kMillisecond, kSecond);
  has_needed_live_process_ = false;
}

// The owners of locks can be read only while their process lives, which may not be until the
// batch's end.
int64_t Sampler::SweepWithinBatch() {
  const int64_t start_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID);
  source_->Sweep(SWEEP_TAKES_STACKS, recorder_).IgnoreError();
  recorder_.EndSweep();
  const int64_t cost_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID) - start_ns;
  next_sweep_ns_ = MonotonicNs() + std::max(100 * cost_ns, kSecond);
  return cost_ns;
}

// Any process can cause this by renaming itself, hence the quota.
void Sampler::TakeUpThreads() {
  take_up_quota_.Run([&] {
    has_readmitted_ = false;
    source_->Sweep(SWEEP_TRACKS, recorder_).IgnoreError();
  });
}

void Sampler::Review() {
  constexpr int64_t kSteerIntervalNs = 250 * kMillisecond;
  if (review_) review_();
  if (MonotonicNs() - steered_ns_ >= kSteerIntervalNs) Steer();
}

void Sampler::Steer() {
  steered_ns_ = MonotonicNs();
  const kernel_losses losses = source_->programs().losses();
  rates_.Observe(steered_ns_, recorder_.TakeWaitSamples(),
                 losses.wait_samples - steered_losses_.wait_samples,
                 losses.cpu_samples - steered_losses_.cpu_samples);
  steered_losses_ = losses;
  const SamplingRates rates = rates_.rates();
  recorder_.SetRates(rates);
  source_->SetSamplePeriod(rates.cpu_period_ns);
  if (rates.wait_threshold_ns != 0) source_->programs().SetWaitThreshold(rates.wait_threshold_ns);
}

void Sampler::RefreshCpus(bool thorough) {
  const absl::Status status = source_->RefreshCpus(thorough);
  if (!std::exchange(reported_cpu_failure_, !status.ok()) && !status.ok()) {
    spdlog::warn("a CPU that came online is not sampled: {}", Message(status));
  }
}

RawBatch Sampler::EndBatch(bool is_last) {
  if (is_last) source_->programs().StopSampling();
  source_->Drain(recorder_);
  const int64_t now_ns = MonotonicNs();
  const int64_t now_unix_ns = UnixNs();
  recorder_.ExpectSweep(is_last ? Recorder::Sweep::kLast : Recorder::Sweep::kEndOfBatch);
  if (const absl::Status status = source_->Sweep(SWEEP_TAKES_STACKS, recorder_); !status.ok()) {
    spdlog::warn("waits in progress are missing from this window: {}", Message(status));
  }
  recorder_.ExpectSweep(Recorder::Sweep::kWithinBatch);
  const int64_t duration_ns = now_ns - std::exchange(batch_start_ns_, now_ns);
  RawBatch batch = recorder_.TakeBatch(now_ns, duration_ns, is_last);
  batch.start_unix_ns = std::exchange(batch_start_unix_ns_, now_unix_ns);
  batch.duration_ns = duration_ns;
  batch.monotonic_epoch_unix_ns = batch.start_unix_ns - (now_ns - duration_ns);
  return batch;
}

SessionStats Sampler::stats() const {
  SessionStats stats{.updated_ns = MonotonicNs(), .taken = source_->programs().samples_taken()};
  recorder_.FillIn(stats);
  const kernel_losses losses = source_->programs().losses();
  stats.lost["ring_full"] = losses.cpu_samples + losses.allocation_samples;
  stats.lost["waits_shed"] = losses.wait_samples;
  stats.discarded["allocations_thinned"] = losses.allocations_thinned;
  stats.discarded["kernel_events"] = losses.events;
  stats.discarded["threads_not_tracked"] = losses.threads;
  const SamplingRates rates = rates_.rates();
  stats.frequency_hz = rates.cpu_period_ns == 0 ? 0 : 1 / ToSeconds(rates.cpu_period_ns);
  stats.wait_threshold_ns = rates.wait_threshold_ns;
  if (cost_) stats.bpf_cpu_seconds = cost_->seconds();
  return stats;
}

}  // namespace everflame
