#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/collector/record/live_stack.h"
#include "userspace/collector/record/stack_history.h"
#include "userspace/kernel/record.h"
#include "userspace/targets/process_image.h"

namespace everflame {

// Turns a record's user stack into frames. What the kernel did not copy is read from the live
// process, and kept if it is known not to have changed.
class StackWalker {
 public:
  StackWalker(size_t max_depth, StackInterner& stacks, KernelControl& kernel)
      : max_depth_(max_depth), stacks_(stacks), kernel_(kernel) {}

  StackPtr WalkSample(const Record& record, ProcessImage& image, StackHistory& history);
  // For a checkpoint. The result is right only if the thread has not run since.
  StackPtr WalkWaitingThread(const Record& record, ProcessImage& image);

  // The sooner such a sample is walked, the likelier its thread is still in the same frames.
  bool TakeSawGap() { return std::exchange(saw_gap_, false); }
  void EndBatch();

 private:
  // The most that walks needed of the stacks whose top is unknown.
  struct BlindNeed {
    size_t bytes = 0;
    size_t earlier_bytes = 0;  // In the last batch.
    uint64_t walks = 0;
  };

  LiveStack LiveStackOf(const ProcessImage& image, size_t pages_per_read) const;
  WalkEnd Walk(const Record& record, ProcessImage& image, StackCopy& stack, LiveStack& live);
  StackPtr Intern(const Record& record, const ProcessImage& image, size_t frames, WalkEnd end);
  void FitBlindCopy(size_t slot, size_t needed_bytes);

  const size_t max_depth_;
  StackInterner& stacks_;
  KernelControl& kernel_;
  std::vector<Frame> frames_;
  bool saw_gap_ = false;
  absl::flat_hash_map<uint64_t, int64_t> blocked_ns_;   // By image, in this batch.
  absl::flat_hash_map<size_t, BlindNeed> blind_needs_;  // By slot.
};

}  // namespace everflame
