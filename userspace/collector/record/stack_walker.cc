#include "userspace/collector/record/stack_walker.h"

namespace everflame {
namespace {

// For one process in a batch. Its stacks may be in swap, or on a file system that it controls.
constexpr int64_t kMaxBlockedNs = kSecond / 2;
constexpr size_t kPagesOfWaitingStack = 4;  // Most need one read.
constexpr size_t kLeastBlindBytes = 32 << 10;

bool IsWhole(WalkEnd end) { return end == WalkEnd::kRoot || end == WalkEnd::kDepthLimit; }

// A thread that has been beyond the copy since the sample came back through the copy's last frames,
// and seldom leaves them just as they were.
bool IsEndOfCopyUnchanged(const StackCopy::Segment& segment, const ProcessMemory& memory) {
  constexpr size_t kComparedBytes = 16 << 10;
  std::vector<uint8_t> live(std::min(segment.bytes.size(), kComparedBytes));
  const size_t offset = segment.bytes.size() - live.size();
  if (!memory.ReadAll(segment.address + offset, live)) return false;
  for (size_t at = 0; at < live.size(); at += StackCopy::kPieceBytes) {
    const size_t size = std::min(StackCopy::kPieceBytes, live.size() - at);
    if (!segment.IsUnreadable(offset + at) &&
        std::memcmp(&live[at], &segment.bytes[offset + at], size) != 0) {
      return false;
    }
  }
  return true;
}

}  // namespace

LiveStack StackWalker::LiveStackOf(const ProcessImage& image, size_t pages_per_read) const {
  const auto blocked = blocked_ns_.find(image.id());
  const bool is_slow = blocked != blocked_ns_.end() && blocked->second > kMaxBlockedNs;
  return {is_slow ? nullptr : &image.memory(), pages_per_read, frames_};
}

WalkEnd StackWalker::Walk(const Record& record, ProcessImage& image, StackCopy& stack,
                          LiveStack& live) {
  frames_.clear();
  if (!record.Has(FLAG_USER_STACK)) return WalkEnd::kNoAddressSpace;
  stack.filler = &live;
  const WalkEnd end = image.Walk(record, stack, max_depth_, frames_);
  if (live.blocked_ns() != 0) blocked_ns_[image.id()] += live.blocked_ns();
  return end;
}

StackPtr StackWalker::Intern(const Record& record, const ProcessImage& image, size_t frames,
                             WalkEnd end) {
  std::span<const Frame> kept = std::span(frames_).first(std::min(frames, frames_.size()));
  for (const Runtime* runtime : image.runtimes()) kept = runtime->ShownFrames(record, kept);
  return stacks_.Intern(kept, end);
}

StackPtr StackWalker::WalkSample(const Record& record, ProcessImage& image, StackHistory& history) {
  StackCopy stack = record.user_stack;
  LiveStack live = LiveStackOf(image, /*pages_per_read=*/1);  // So that each fault is seen.
  const WalkEnd end = Walk(record, image, stack, live);
  if (record.is_stack_blind) {
    FitBlindCopy(record.who.pid % BLIND_COPY_SLOTS, stack.bytes_needed);
  }
  const std::optional<size_t> copied_frames = live.frames_before_gap();
  if (!copied_frames) {
    StackPtr walked = Intern(record, image, SIZE_MAX, end);
    if (IsWhole(end)) history.Add(walked, record.time_ns);
    return walked;
  }
  saw_gap_ = true;
  if (IsWhole(end) && !live.has_failed() &&
      history.Confirm({.stack = stacks_.Intern(frames_, end),
                       .copied_frames = std::min(*copied_frames, frames_.size()),
                       .sample_ns = record.time_ns,
                       .read_ns = MonotonicNs(),
                       .was_untouched = live.found_all_untouched(),
                       .is_beyond_copy = live.went_beyond_copy()}) &&
      (!live.went_beyond_copy() || IsEndOfCopyUnchanged(stack.segments[0], image.memory()))) {
    return Intern(record, image, SIZE_MAX, end);
  }
  return Intern(record, image, *copied_frames,
                live.went_beyond_copy() ? WalkEnd::kOutsideCopy : WalkEnd::kUnreadable);
}

StackPtr StackWalker::WalkWaitingThread(const Record& record, ProcessImage& image) {
  LiveStack live = LiveStackOf(image, kPagesOfWaitingStack);
  StackCopy stack = record.LocateUserStack(image.memory());
  const WalkEnd end = Walk(record, image, stack, live);
  return Intern(record, image, SIZE_MAX,
                live.has_failed() && !IsWhole(end) ? WalkEnd::kUnreadable : end);
}

// Copying all that a record holds from each fiber would fill the ring with its neighbours.
void StackWalker::FitBlindCopy(size_t slot, size_t needed_bytes) {
  constexpr uint64_t kWalksBeforeShrinking = 100;
  BlindNeed& need = blind_needs_[slot];
  need.bytes = std::max(need.bytes, needed_bytes);
  if (++need.walks < kWalksBeforeShrinking) return;
  kernel_.SetBlindCopyBytes(
      slot, std::max(kLeastBlindBytes, 2 * std::max(need.bytes, need.earlier_bytes)));
}

void StackWalker::EndBatch() {
  blocked_ns_.clear();
  for (auto& [slot, need] : blind_needs_) {
    need.earlier_bytes = std::exchange(need.bytes, 0);
    // The slot may be another process's next.
    if (need.earlier_bytes == 0) kernel_.SetBlindCopyBytes(slot, MAX_COPY_BYTES);
  }
  absl::erase_if(blind_needs_, [](const auto& item) { return item.second.earlier_bytes == 0; });
}

}  // namespace everflame
