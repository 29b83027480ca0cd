#include "userspace/collector/session/batch_queue.h"

#include <thread>

#include "userspace/base/clock.h"
#include "userspace/collector/record/thinning.h"

namespace everflame {

bool BatchQueue::TryPush(Period& period) {
  const uint64_t stacks = CountStacks(period.raw);
  SessionStats::Counts truncated = truncated_;
  CountTruncated(period.raw, truncated);
  period.queued_ns = MonotonicNs();
  if (!queue_.TryPush(period, sizeof(Period) + period.raw.bytes)) return false;
  stacks_ += stacks;
  truncated_ = std::move(truncated);
  return true;
}

void BatchQueue::Hold(Period period) {
  RawProfile& raw = period.raw;
  if (held_) {
    std::ranges::move(held_->raw.samples, std::back_inserter(raw.samples));
    std::ranges::move(held_->raw.open_files, std::back_inserter(raw.open_files));
    for (RuntimeUsage& usage : raw.usage) AppendUsage(std::move(usage), held_->raw.usage);
    raw.usage = std::move(held_->raw.usage);
    raw.start_unix_ns = held_->raw.start_unix_ns;
    raw.duration_ns += held_->raw.duration_ns;
    period.ends_window = period.ends_window || held_->ends_window;
  }
  const uint64_t stacks = CountStacks(raw);
  lost_totals_ += Thin(raw, max_bytes_ / 4, random_);
  lost_stacks_ += stacks - CountStacks(raw);
  held_ = std::move(period);
}

void BatchQueue::Push(Period period) {
  if (held_ && TryPush(*held_)) held_.reset();
  if (held_ || !TryPush(period)) Hold(std::move(period));
}

void BatchQueue::Finish(Period last) {
  for (Period* period : {held_ ? &*held_ : nullptr, &last}) {
    while (period != nullptr && !TryPush(*period)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  queue_.Close();
}

void BatchQueue::AskToReleaseCaches() {
  Period request{.only_releases_caches = true};
  TryPush(request);
}

bool BatchQueue::IsBehind(int64_t now_ns) const {
  constexpr int64_t kLongestDelayNs = 5 * kSecond;
  const int64_t queued_ns = naming_queued_ns_;
  return queued_ns != 0 && (held_ || now_ns - queued_ns > kLongestDelayNs);
}

void BatchQueue::FillIn(SessionStats& stats) const {
  stats.samples = {{"complete", stacks_}, {"too_deep", 0}, {"truncated", 0}};
  for (const auto& [reason, count] : truncated_) {
    stats.samples[reason == ReasonOf(WalkEnd::kDepthLimit) ? "too_deep" : "truncated"] += count;
    stats.samples["complete"] -= count;
  }
  stats.truncated = truncated_;
  stats.lost["naming_too_slow"] = lost_stacks_;
  stats.discarded["thread_totals"] += lost_totals_;
}

std::optional<Period> BatchQueue::Pop() {
  naming_queued_ns_ = 0;
  std::optional<Period> period = queue_.Pop();
  if (period) naming_queued_ns_ = period->queued_ns;
  return period;
}

}  // namespace everflame
