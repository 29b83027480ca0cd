#include "userspace/collector/session/sampler.h"

#include <spdlog/spdlog.h>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

constexpr int64_t kHurryForNs = 2 * kSecond;
// NUMA balancing comes back to a page within a minute.
constexpr int64_t kHurryAfterGapNs = 70 * kSecond;
constexpr int64_t kCpuRefreshIntervalNs = kSecond;
constexpr int64_t kThoroughCpuCheckIntervalNs = 10 * kSecond;

}  // namespace

Sampler::Sampler(std::unique_ptr<KernelSource> source, const Budgets& budgets)
    : source_(std::move(source)),
      recorder_(
          budgets.recorder, [this](pid_t pid) { return source_->HasPendingExec(pid); },
          &source_->programs(), source_->features()),
      rates_(budgets.rates, budgets.wait_stacks_per_second, MonotonicNs()),
      drain_(budgets.drain) {
  recorder_.SetRates(budgets.rates);
  recorder_.ReviewWith([this] { Review(); });
  if (budgets.measure_bpf_cost) cost_.emplace(source_->programs());
  if (budgets.anticipates_jvm_exits) next_look_ahead_ns_ = 0;
  const Target& target = budgets.kernel.target;
  if (target.kind == TARGET_COMMAND) recorder_.ExpectCommand(target.pids.at(0));
}

absl::Status Sampler::Begin() {
  period_start_ns_ = cpus_refreshed_ns_ = cpus_checked_ns_ = MonotonicNs();
  period_start_unix_ns_ = UnixNs();
  hurry_until_ns_ = period_start_ns_ + kHurryForNs;
  // Getting to know many threads takes seconds, and the last ones' time must count meanwhile.
  absl::Status status = source_->Sweep(SWEEP_TRACKS, recorder_);
  if (status.ok()) status = source_->Sweep(SWEEP_REPORTS, recorder_);
  source_->programs().StopAwaitingFilter();
  return status;
}

void Sampler::Step(int64_t deadline_ns) {
  const int64_t now_ns = MonotonicNs();
  const int64_t interval_ns = now_ns < hurry_until_ns_  ? drain_.short_lived_ns
                              : now_ns < java_until_ns_ ? drain_.java_ns
                                                        : drain_.idle_ns;
  source_->Wait(std::min(deadline_ns - now_ns, interval_ns));
  steered_ns_ = MonotonicNs();  // A short drain is steered for as a whole.
  source_->Drain(recorder_);
  const Recorder::Activity activity = recorder_.TakeActivity();
  const int64_t drained_ns = MonotonicNs();
  if (activity.saw_short_lived_code || activity.saw_stack_gap) {
    const int64_t hurry_ns = activity.saw_stack_gap ? kHurryAfterGapNs : kHurryForNs;
    hurry_until_ns_ = std::max(hurry_until_ns_, drained_ns + hurry_ns);
  }
  if (activity.saw_java) java_until_ns_ = drained_ns + kHurryForNs;
  Steer();
  java_has_run_ = java_has_run_ || activity.saw_java;
  if (java_has_run_ && now_ns >= next_look_ahead_ns_) LookAhead();
  if (drained_ns >= next_take_up_ns_ && recorder_.TakeHasReadmitted()) TakeUpThreads();
  if (drained_ns - cpus_refreshed_ns_ >= kCpuRefreshIntervalNs) RefreshCpus();
  if (cost_) cost_->Update(MonotonicNs());
}

// A JVM that has exited can no longer be read. It stops threads of its own first, which is the cue
// to drain. Its exit also ends the other threads' waits, and walking their stacks beforehand leaves
// what is needed in the caches.
void Sampler::LookAhead() {
  source_->programs().WakeAtThreadExits();
  if (rates_.rates().wait_threshold_ns == 0) return;
  const int64_t start_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID);
  source_->Sweep(SWEEP_TAKES_STACKS, recorder_).IgnoreError();
  const int64_t cost_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID) - start_ns;
  next_look_ahead_ns_ = MonotonicNs() + std::clamp(20 * cost_ns, 100 * kMillisecond, kSecond);
  java_has_run_ = false;
}

// Any process can cause this by renaming itself, so it gets a hundredth of a core at most.
void Sampler::TakeUpThreads() {
  const int64_t start_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID);
  source_->Sweep(SWEEP_TRACKS, recorder_).IgnoreError();
  next_take_up_ns_ = MonotonicNs() + 100 * (ReadClockNs(CLOCK_THREAD_CPUTIME_ID) - start_ns);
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

void Sampler::RefreshCpus() {
  cpus_refreshed_ns_ = MonotonicNs();
  const bool thorough = cpus_refreshed_ns_ - cpus_checked_ns_ >= kThoroughCpuCheckIntervalNs;
  if (thorough) cpus_checked_ns_ = cpus_refreshed_ns_;
  const absl::Status status = source_->RefreshCpus(thorough);
  if (!std::exchange(reported_cpu_failure_, !status.ok()) && !status.ok()) {
    spdlog::warn("a CPU that came online is not sampled: {}", Message(status));
  }
}

RawProfile Sampler::EndPeriod(bool is_last) {
  if (is_last) source_->programs().StopSampling();
  source_->Drain(recorder_);
  const int64_t now_ns = MonotonicNs();
  const int64_t now_unix_ns = UnixNs();
  recorder_.ExpectSweep(is_last ? Recorder::Sweep::kLast : Recorder::Sweep::kEndOfPeriod);
  if (const absl::Status status = source_->Sweep(SWEEP_TAKES_STACKS, recorder_); !status.ok()) {
    spdlog::warn("waits in progress are missing from this window: {}", Message(status));
  }
  recorder_.ExpectSweep(Recorder::Sweep::kWithinPeriod);
  RawProfile profile = recorder_.TakeProfile(now_ns, is_last);
  profile.start_unix_ns = std::exchange(period_start_unix_ns_, now_unix_ns);
  profile.duration_ns = now_ns - std::exchange(period_start_ns_, now_ns);
  return profile;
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
