#include "userspace/collector/record/stack_history.h"

#include <algorithm>
#include <utility>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

// NUMA balancing makes a page inaccessible at most once a second. After that, an inaccessible page
// may have been touched in between.
constexpr int64_t kUntouchedForNs = kSecond;
constexpr uint64_t kLeastSteadyWalks = 3;
// No page fault marks a change beyond the copy, so chance agreement must be far less likely.
constexpr uint64_t kLeastSteadyWalksBeyondCopy = 8;
constexpr unsigned kMaxSurprises = 8;
constexpr size_t kMaxStreaks = 16;

}  // namespace

size_t StackHistory::SharedFrames(const Stack& stack) const {
  if (!latest_) return 0;
  const std::vector<Frame>& known = latest_->frames;
  const auto fork =
      std::mismatch(known.rbegin(), known.rend(), stack.frames.rbegin(), stack.frames.rend());
  return fork.first - known.rbegin();
}

void StackHistory::Add(StackPtr stack, int64_t time_ns) {
  // The thread has rewritten frames that lay in a gap. If their pages go again this soon, as under
  // heavy swapping, a fault no longer shows that they are untouched.
  if (time_ns < gap_ns_ + kUntouchedForNs && SharedFrames(*stack) < gap_frames_) {
    distrusts_faults_until_ns_ = time_ns + kUntouchedForNs;
    untouched_until_ns_ = 0;
  }
  Remember(std::move(stack), time_ns);
}

void StackHistory::Remember(StackPtr stack, int64_t time_ns) {
  latest_ns_ = std::max(latest_ns_, time_ns);
  ++walks_;
  if (stack == latest_) return;
  const size_t shared = SharedFrames(*stack);
  const auto last = std::ranges::lower_bound(streaks_, shared, {}, &Streak::frames);
  if (last != streaks_.end()) {
    last->frames = shared;
    streaks_.erase(std::next(last), streaks_.end());
  }
  // Forgetting one only makes its frames seem younger than they are.
  if (streaks_.size() == kMaxStreaks) streaks_.pop_back();
  streaks_.push_back(
      {.frames = stack->frames.size(), .since_ns = latest_ns_, .first_walk = walks_});
  latest_ = std::move(stack);
}

// The frames were there before the sample and after it. A visit elsewhere in between would have
// been far briefer than anything that the thread has been seen to do.
bool StackHistory::HasBeenSteady(const Candidate& candidate, size_t frames) const {
  const auto streak = std::ranges::lower_bound(streaks_, frames, {}, &Streak::frames);
  if (streak == streaks_.end()) return false;
  const uint64_t least_walks =
      candidate.is_beyond_copy ? kLeastSteadyWalksBeyondCopy << surprises_ : kLeastSteadyWalks;
  const int64_t delay_ns = candidate.read_ns - candidate.sample_ns;
  return walks_ - streak->first_walk + 1 >= least_walks &&
         candidate.sample_ns - streak->since_ns >= 2 * delay_ns;
}

bool StackHistory::Confirm(const Candidate& candidate) {
  const size_t frames = candidate.stack->frames.size() - candidate.copied_frames;
  const bool is_known = SharedFrames(*candidate.stack) >= frames;
  const bool is_untouched = candidate.was_untouched && !candidate.is_beyond_copy &&
                            candidate.read_ns - candidate.sample_ns < kUntouchedForNs &&
                            candidate.sample_ns >= distrusts_faults_until_ns_;
  if (!candidate.is_beyond_copy) {
    gap_ns_ = candidate.sample_ns;
    gap_frames_ = frames;
  }
  if (is_untouched) untouched_until_ns_ = candidate.read_ns;
  // Only the first read of a page faults, and it speaks for all the samples before it.
  const bool is_covered = !candidate.is_beyond_copy && candidate.sample_ns <= untouched_until_ns_;
  const bool is_right =
      is_untouched || (is_known && (is_covered || HasBeenSteady(candidate, frames)));
  if (!is_right) untouched_until_ns_ = 0;
  // Beyond the copy, a thread can change its frames as often as it likes without being noticed.
  if (candidate.is_beyond_copy && std::exchange(has_read_beyond_copy_, true) && !is_known) {
    surprises_ = std::min(surprises_ + 1, kMaxSurprises);
  }
  // The reads for one batch of samples all see the same moment, and count once.
  if (is_right || !is_known || candidate.sample_ns > latest_ns_) {
    Remember(candidate.stack, is_right ? candidate.sample_ns : candidate.read_ns);
  }
  return is_right;
}

}  // namespace everflame
