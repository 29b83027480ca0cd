#include "userspace/collector/session/batch_queue.h"

#include <thread>

#include "userspace/base/clock.h"
#include "userspace/collector/record/thinning.h"

namespace everflame {

bool BatchQueue::TryPush(QueuedBatch& batch) {
  const uint64_t stacks = CountStacks(batch.raw);
  SessionStats::Counts truncated = truncated_;
  CountTruncated(batch.raw, truncated);
  batch.queued_ns = MonotonicNs();
  if (!queue_.TryPush(batch, sizeof(QueuedBatch) + batch.raw.bytes)) return false;
  stacks_ += stacks;
  truncated_ = std::move(truncated);
  return true;
}

void BatchQueue::Hold(QueuedBatch batch) {
  RawBatch& raw = batch.raw;
  if (held_) {
    std::ranges::move(held_->raw.samples, std::back_inserter(raw.samples));
    std::ranges::move(held_->raw.open_files, std::back_inserter(raw.open_files));
    constexpr size_t kMaxHeldReports = 16384;
    std::vector<ProcessReport>& reports = held_->raw.reports;
    std::ranges::move(raw.reports, std::back_inserter(reports));
    lost_reports_ += reports.size() - std::min(reports.size(), kMaxHeldReports);
    reports.resize(std::min(reports.size(), kMaxHeldReports));
    raw.reports = std::move(reports);
    raw.start_unix_ns = held_->raw.start_unix_ns;
    raw.duration_ns += held_->raw.duration_ns;
    batch.ends_window = batch.ends_window || held_->ends_window;
  }
  const uint64_t stacks = CountStacks(raw);
  lost_totals_ += Thin(raw, max_bytes_ / 4, random_);
  lost_stacks_ += stacks - CountStacks(raw);
  held_ = std::move(batch);
}

void BatchQueue::Push(QueuedBatch batch) {
  if (held_ && TryPush(*held_)) held_.reset();
  if (held_ || !TryPush(batch)) Hold(std::move(batch));
}

void BatchQueue::Finish(QueuedBatch last) {
  for (QueuedBatch* batch : {held_ ? &*held_ : nullptr, &last}) {
    while (batch != nullptr && !TryPush(*batch)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  queue_.Close();
}

void BatchQueue::AskToReleaseCaches() {
  QueuedBatch request{.only_releases_caches = true};
  TryPush(request);
}

bool BatchQueue::IsBehind(int64_t now_ns) const {
  constexpr int64_t kLongestDelayNs = 5 * kSecond;
  const int64_t queued_ns = popped_queued_ns_;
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
  if (lost_reports_ != 0) stats.discarded["runtime_reports"] = lost_reports_;
}

std::optional<QueuedBatch> BatchQueue::Pop() {
  popped_queued_ns_ = 0;
  std::optional<QueuedBatch> batch = queue_.Pop();
  if (batch) popped_queued_ns_ = batch->queued_ns;
  return batch;
}

}  // namespace everflame
