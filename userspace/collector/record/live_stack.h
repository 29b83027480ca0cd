#pragma once

#include <vector>

#include "userspace/frames/code.h"
#include "userspace/frames/stack_copy.h"
#include "userspace/process/memory.h"

namespace everflame {

// Fills the gaps of one stack from the live process during one walk, and notes what it takes to
// decide whether those words are still the ones that the thread had when it was sampled.
class LiveStack final : public StackCopy::GapFiller {
 public:
  // `frames` are those of the walk. `memory` is null if nothing may be read.
  LiveStack(const ProcessMemory* memory, size_t pages_per_read, const std::vector<Frame>& frames)
      : memory_(memory), pages_per_read_(pages_per_read), frames_(frames) {}

  std::optional<uint64_t> ReadWord(uint64_t address, StackCopy::Gap gap, uint64_t top) override;

  // How many frames the walk had found when it first met a gap. Nothing if it met none.
  std::optional<size_t> frames_before_gap() const { return frames_before_gap_; }
  bool went_beyond_copy() const { return went_beyond_copy_; }
  bool has_failed() const { return has_failed_; }
  // Whether every read took a page fault. Then nobody had touched those pages since they became
  // inaccessible.
  bool found_all_untouched() const { return found_all_untouched_; }
  // How long the reads waited for a disk or a lock.
  int64_t blocked_ns() const { return blocked_ns_; }

 private:
  struct Chunk {
    uint64_t address = 0;
    std::vector<uint8_t> bytes;
  };

  const Chunk* Fetch(uint64_t address, uint64_t top);

  const ProcessMemory* memory_;
  const size_t pages_per_read_;
  const std::vector<Frame>& frames_;
  std::vector<Chunk> chunks_;
  size_t reads_ = 0;
  std::optional<size_t> frames_before_gap_;
  bool went_beyond_copy_ = false;
  bool has_failed_ = false;
  bool found_all_untouched_ = true;
  int64_t blocked_ns_ = 0;
};

}  // namespace everflame
