#pragma once

#include "userspace/frames/stack.h"

namespace everflame {

// Knows for how long a thread's outer frames have stayed the same, and so whether frames that were
// read from its live stack can be those of an earlier sample.
class StackHistory {
 public:
  // A whole stack, of which only the inner frames come from the sample's copy.
  struct Candidate {
    StackPtr stack;
    size_t copied_frames = 0;
    int64_t sample_ns = 0;
    int64_t read_ns = 0;
    bool was_untouched = false;  // Its pages were still inaccessible when they were read.
    bool is_beyond_copy = false;
  };

  // For a whole stack that the kernel copied at that time.
  void Add(StackPtr stack, int64_t time_ns);
  // Remembers the candidate either way: it is what the thread had when it was read.
  bool Confirm(const Candidate& candidate);

 private:
  // The outermost `frames` of the latest stack were the same in each walk since then.
  struct Streak {
    size_t frames = 0;
    int64_t since_ns = 0;
    uint64_t first_walk = 0;
  };

  void Remember(StackPtr stack, int64_t time_ns);
  size_t SharedFrames(const Stack& stack) const;
  bool HasBeenSteady(const Candidate& candidate, size_t frames) const;

  StackPtr latest_;
  int64_t latest_ns_ = 0;
  int64_t untouched_until_ns_ = 0;
  int64_t gap_ns_ = INT64_MIN;  // Of the last sample with inaccessible pages,
  size_t gap_frames_ = 0;       // and how many frames it lacked.
  int64_t distrusts_faults_until_ns_ = 0;
  uint64_t walks_ = 0;
  std::vector<Streak> streaks_;  // The oldest, which has the fewest frames, comes first.
  unsigned surprises_ = 0;       // How often the frames beyond the copy have been seen to change.
  bool has_read_beyond_copy_ = false;
};

}  // namespace everflame
