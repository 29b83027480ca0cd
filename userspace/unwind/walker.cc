#include "userspace/unwind/walker.h"

#include "userspace/unwind/caller_search.h"
#include "userspace/unwind/rule_step.h"

namespace everflame {
namespace {

constexpr uint64_t kScannedWords = 12;
constexpr int kMaxGuesses = 8;
// A runtime may step over frames of its own without reporting them.
constexpr size_t kMaxSilentSteps = 1024;

WalkEnd EndOf(Step step) {
  switch (step) {
    case Step::kReachedRoot:
      return WalkEnd::kRoot;
    case Step::kOutsideCopy:
      return WalkEnd::kOutsideCopy;
    case Step::kUnmappedCode:
      return WalkEnd::kUnmappedCode;
    case Step::kNoUnwindData:
      return WalkEnd::kNoUnwindData;
    default:
      return WalkEnd::kBadFrame;
  }
}

class Walker {
 public:
  Walker(const StackCopy& stack, AddressSpace& space, size_t max_depth, std::vector<Frame>& frames)
      : stack_(stack),
        space_(space),
        unwinders_(space.unwinders()),
        search_(stack, space),
        frames_(frames),
        first_frame_(frames.size()),
        max_depth_(max_depth) {}

  WalkEnd Walk(Cursor cursor, bool is_guess) {
    while (true) {
      if (!cursor.registers.HasPcAndSp()) return WalkEnd::kBadFrame;
      if (depth() >= max_depth_) return WalkEnd::kDepthLimit;
      const size_t depth_before = depth();
      FrameUnwinder* const owner = OwnerOf(cursor.registers.pc());
      const bool is_managed = owner != nullptr;
      Step step = is_managed ? owner->Unwind(stack_, cursor, frames_) : StepAndAddFrames(cursor);
      if (depth() > max_depth_) {
        frames_.resize(first_frame_ + max_depth_);
        return WalkEnd::kDepthLimit;
      }
      // Recovery would lead to the root from any guess, and so prove a wrong one right.
      if (step != Step::kContinue && step != Step::kReachedRoot && !is_managed && !is_guess &&
          Recover(cursor)) {
        step = Step::kContinue;
      }
      if (step == Step::kNoUnwindData && !is_managed && ScanToRoot(cursor)) return WalkEnd::kRoot;
      if (step != Step::kContinue) return EndOf(step);
      if (depth() == depth_before && ++silent_steps_ > kMaxSilentSteps) return WalkEnd::kBadFrame;
    }
  }

 private:
  size_t depth() const { return frames_.size() - first_frame_; }

  FrameUnwinder* OwnerOf(uint64_t pc) const {
    for (FrameUnwinder* unwinder : unwinders_) {
      if (unwinder->Contains(pc)) return unwinder;
    }
    return nullptr;
  }

  bool Recover(Cursor& cursor) const {
    return std::ranges::any_of(
        unwinders_, [&](FrameUnwinder* unwinder) { return unwinder->Recover(stack_, cursor); });
  }

  Step StepAndAddFrames(Cursor& cursor) {
    const uint64_t sp = cursor.registers.sp();
    const Step step = StepNative(cursor);
    if (step != Step::kContinue) return step;
    for (FrameUnwinder* unwinder : unwinders_)
      unwinder->AddFramesAt(sp, cursor.registers.sp(), frames_);
    return step;
  }

  Step StepNative(Cursor& cursor) {
    const uint64_t pc = cursor.registers.pc();
    const uint64_t address = cursor.interrupted ? pc : pc - 1;
    if (region_ == nullptr || address < region_->start || address >= region_->end) {
      region_ = space_.FindRegion(address);
      if (region_ == nullptr) return Step::kUnmappedCode;
    }
    const CodeRegion& region = *region_;
    if (region.file == nullptr || region.table == nullptr) {
      frames_.push_back(region.file == nullptr ? space_.NameGeneratedCode(address)
                                               : Frame{region.file, address - region.bias});
      return search_.StepInGeneratedCode(cursor);
    }

    const UnwindRule& rule = region.table->Find(pc - region.bias, cursor.interrupted);
    frames_.push_back({region.file, pc - region.bias + rule.position_offset});
    if (rule.kind != UnwindRule::Kind::kExact) return search_.StepInFile(rule, region, cursor);
    return StepByRule(rule, stack_, cursor);
  }

  // The last resort, for functions without unwind data that never return. Stacks are littered
  // with stale return addresses, so one counts only if the walk from it reaches the root.
  bool ScanToRoot(const Cursor& cursor) {
    const size_t known_frames = frames_.size();
    for (uint64_t word = 0; word < kScannedWords && guesses_ < kMaxGuesses; ++word) {
      const auto caller = search_.GuessCaller(cursor, cursor.registers.sp() + 8 * word);
      if (!caller) continue;
      ++guesses_;
      if (Walk(*caller, /*is_guess=*/true) == WalkEnd::kRoot) return true;
      frames_.resize(known_frames);
    }
    return false;
  }

  const StackCopy& stack_;
  AddressSpace& space_;
  const std::span<FrameUnwinder* const> unwinders_;
  CallerSearch search_;
  std::vector<Frame>& frames_;
  const size_t first_frame_;
  const size_t max_depth_;

  const CodeRegion* region_ = nullptr;  // Of the last native frame.
  int guesses_ = 0;
  size_t silent_steps_ = 0;
};

}  // namespace

WalkEnd WalkStack(const Registers& registers, const StackCopy& stack, AddressSpace& space,
                  size_t max_depth, std::vector<Frame>& frames) {
  return Walker(stack, space, max_depth, frames)
      .Walk({registers, /*interrupted=*/true}, /*is_guess=*/false);
}

}  // namespace everflame
