#pragma once

#include <atomic>
#include <random>

#include "userspace/base/bounded_queue.h"
#include "userspace/collector/record/raw_batch.h"

namespace everflame {

struct QueuedBatch {
  RawBatch raw;
  uint64_t last_cut = 0;
  bool ends_window = false;
  bool only_releases_caches = false;  // It has no samples, and takes no time.
  int64_t queued_ns = 0;
};

// Takes batches from the draining thread to the symbolizing thread, and counts their samples as
// reported or lost. A batch that finds no room is thinned, and keeps each thread's totals.
class BatchQueue {
 public:
  explicit BatchQueue(size_t max_bytes) : max_bytes_(max_bytes), queue_(max_bytes) {}

  // These are the draining thread's. Only Finish() waits.
  void Push(QueuedBatch batch);
  void Finish(QueuedBatch last);
  void AskToReleaseCaches();
  // Whether symbolization is at a batch that was queued long ago, or that left the last one no
  // room.
  bool IsBehind(int64_t now_ns) const;
  void FillIn(SessionStats& stats) const;

  // The symbolizing thread's. Nothing after the last batch.
  std::optional<QueuedBatch> Pop();

 private:
  bool TryPush(QueuedBatch& batch);
  void Hold(QueuedBatch batch);

  const size_t max_bytes_;
  BoundedQueue<QueuedBatch> queue_;
  std::optional<QueuedBatch> held_;  // The sum of those that found no room. It goes next.
  std::atomic<int64_t> popped_queued_ns_ = 0;

  std::mt19937 random_;

  uint64_t stacks_ = 0;
  SessionStats::Counts truncated_;
  uint64_t lost_stacks_ = 0;
  uint64_t lost_totals_ = 0;
  uint64_t lost_reports_ = 0;
};

}  // namespace everflame
