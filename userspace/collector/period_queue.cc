#include "userspace/collector/period_queue.h"

#include <thread>

#include "userspace/base/clock.h"
#include "userspace/collector/thinning.h"

namespace everflame {

bool PeriodQueue::TryPush(Period& period) {
  const uint64_t stacks = CountStacks(period.raw);
  Health::Counts truncated = truncated_;
  CountTruncated(period.raw, truncated);
  period.queued_ns = MonotonicNs();
  if (!queue_.TryPush(period, sizeof(Period) + period.raw.bytes)) return false;
  stacks_ += stacks;
  truncated_ = std::move(truncated);
  return true;
}

void PeriodQueue::Hold(Period period) {
  RawProfile& raw = period.raw;
  if (held_) {
    std::ranges::move(held_->raw.samples, std::back_inserter(raw.samples));
    std::ranges::move(held_->raw.open_files, std::back_inserter(raw.open_files));
    for (JvmUsage& usage : raw.jvm_usage) AppendJvmUsage(std::move(usage), held_->raw.jvm_usage);
    raw.jvm_usage = std::move(held_->raw.jvm_usage);
    raw.start_unix_ns = held_->raw.start_unix_ns;
    raw.duration_ns += held_->raw.duration_ns;
    period.ends_window = period.ends_window || held_->ends_window;
  }
  const uint64_t stacks = CountStacks(raw);
  lost_totals_ += Thin(raw, max_bytes_ / 4, random_);
  lost_stacks_ += stacks - CountStacks(raw);
  held_ = std::move(period);
}

void PeriodQueue::Push(Period period) {
  if (held_ && TryPush(*held_)) held_.reset();
  if (held_ || !TryPush(period)) Hold(std::move(period));
}

void PeriodQueue::Finish(Period last) {
  for (Period* period : {held_ ? &*held_ : nullptr, &last}) {
    while (period != nullptr && !TryPush(*period)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  queue_.Close();
}

void PeriodQueue::AskToReleaseCaches() {
  Period request{.only_releases_caches = true};
  TryPush(request);
}

bool PeriodQueue::IsBehind(int64_t now_ns) const {
  constexpr int64_t kLongestDelayNs = 5 * kSecond;
  const int64_t queued_ns = naming_queued_ns_;
  return queued_ns != 0 && (held_ || now_ns - queued_ns > kLongestDelayNs);
}

void PeriodQueue::FillIn(Health& health) const {
  health.samples = {{"complete", stacks_}, {"too_deep", 0}, {"truncated", 0}};
  for (const auto& [reason, count] : truncated_) {
    health.samples[reason == ReasonOf(WalkEnd::kDepthLimit) ? "too_deep" : "truncated"] += count;
    health.samples["complete"] -= count;
  }
  health.truncated = truncated_;
  health.lost["naming_too_slow"] = lost_stacks_;
  health.discarded["thread_totals"] += lost_totals_;
}

std::optional<Period> PeriodQueue::Pop() {
  naming_queued_ns_ = 0;
  std::optional<Period> period = queue_.Pop();
  if (period) naming_queued_ns_ = period->queued_ns;
  return period;
}

}  // namespace everflame
