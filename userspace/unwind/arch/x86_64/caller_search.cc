#include "userspace/unwind/caller_search.h"

#include <algorithm>

#include "userspace/binary/arch/x86_64/code_window.h"
#include "userspace/binary/arch/x86_64/return_trace.h"
#include "userspace/unwind/rule_step.h"

namespace everflame {
namespace {

constexpr uint64_t kMaxSwitchingFrameBytes = 4096;

Cursor CallerAt(uint64_t slot, uint64_t return_address, std::optional<uint64_t> frame_pointer) {
  Cursor caller;
  caller.registers.Set(kRip, return_address);
  caller.registers.Set(kRsp, slot + 8);
  if (frame_pointer) caller.registers.Set(kRbp, *frame_pointer);
  return caller;
}

}  // namespace

Step CallerSearch::StepInFile(const UnwindRule& rule, const CodeRegion& region, Cursor& cursor) {
  using Kind = UnwindRule::Kind;
  if (rule.kind == Kind::kRoot || (rule.starts_thread && cursor.registers.Get(kRax) == 0)) {
    return Step::kReachedRoot;
  }
  // Checking a caller can move the table's rules.
  const UnwindRule held = rule;  // NOLINT(performance-unnecessary-copy-initialization)
  const auto moved = [](Step step) { return step == Step::kContinue; };
  switch (held.kind) {
    case Kind::kBetweenStacks:
      return Step::kBadFrame;
    case Kind::kInstallingHandler:
      return StepToOwnCaller(held, cursor);
    case Kind::kSwitchedWithFrame:
      return StepByFramePointer(cursor);
    case Kind::kSwitchedWithoutFrame:
      // An interrupted function may not have switched stacks yet.
      if (moved(StepBelowFramePointer(held.function_start, region, cursor)) ||
          (cursor.interrupted && moved(StepByCheckedRule(held, cursor)))) {
        return Step::kContinue;
      }
      return StepByFramePointer(cursor);
    case Kind::kSwitchedCallback:
      return moved(StepByFramePointer(cursor)) ? Step::kContinue : StepByRule(held, stack_, cursor);
    case Kind::kGrowsGoStack:
      return StepOutOfMorestack(cursor);
    case Kind::kYieldsGoroutine:
      has_left_goroutine_ = true;
      return StepByRule(held, stack_, cursor);
    default:
      if (held.kind == Kind::kInferred && moved(StepByCheckedRule(held, cursor))) {
        return Step::kContinue;
      }
      return moved(StepByFramePointer(cursor)) ? Step::kContinue : Step::kNoUnwindData;
  }
}

Step CallerSearch::StepInGeneratedCode(Cursor& cursor) {
  if (cursor.interrupted) {
    const CodeReader read = [this](uint64_t address, std::span<uint8_t> out) {
      return space_.ReadCode(address, out);
    };
    const std::optional<UnwindRule> rule = TraceToFrameEdge(read, cursor.registers.pc());
    Cursor caller = cursor;
    if (rule && StepByRule(*rule, stack_, caller) == Step::kContinue &&
        GuessCaller(cursor, caller.registers.sp() - 8)) {
      cursor = caller;
      return Step::kContinue;
    }
  }
  return StepByFramePointer(cursor);
}

std::optional<Cursor> CallerSearch::GuessCaller(const Cursor& cursor, uint64_t slot) {
  const std::optional<uint64_t> word = stack_.ReadWord(slot);
  if (!word || !IsReturnAddress(*word)) return std::nullopt;
  if (const CodeRegion& region = *space_.FindRegion(*word - 1); region.table == nullptr) {
    const size_t length = std::min<uint64_t>(CodeWindow::kReach, *word - region.start);
    CodeWindow::Content code{};
    space_.ReadCode(*word - length, std::span(code).subspan(CodeWindow::kReach - length, length));
    if (!CodeWindow(code).FollowsCall()) return std::nullopt;
  }
  return CallerAt(slot, *word, cursor.registers.Get(kRbp));
}

Step CallerSearch::StepByCheckedRule(const UnwindRule& rule, Cursor& cursor) {
  Cursor caller = cursor;
  const Step step = StepByRule(rule, stack_, caller);
  if (step != Step::kContinue) return step;
  if (!IsReturnAddress(caller.registers.pc())) return Step::kBadFrame;
  cursor = caller;
  return Step::kContinue;
}

// The frame's return address may already be the handler's. But libgcc's _Unwind_Context for this
// very frame lies within it, and holds the frame's CFA followed by the true return address.
Step CallerSearch::StepToOwnCaller(const UnwindRule& rule, Cursor& cursor) {
  Cursor caller = cursor;
  const Step step = StepByRule(rule, stack_, caller);
  if (step != Step::kContinue) return step;
  const uint64_t cfa = caller.registers.sp();
  if (cfa - cursor.registers.sp() > kMaxSwitchingFrameBytes) return Step::kBadFrame;
  std::optional<uint64_t> found;
  for (uint64_t offset = 0; offset + 16 < cfa - cursor.registers.sp(); offset += 8) {
    const uint64_t slot = cursor.registers.sp() + offset;
    if (stack_.ReadWord(slot) != cfa) continue;
    const std::optional<uint64_t> word = stack_.ReadWord(slot + 8);
    if (!word || !IsReturnAddress(*word)) continue;
    if (found && found != word) return Step::kBadFrame;  // One is left from an earlier throw.
    found = word;
  }
  if (!found) return Step::kBadFrame;
  caller.registers.Set(kRip, *found);
  cursor = caller;
  return Step::kContinue;
}

// A frame pointer of zero is no root: in code that keeps none, the register holds anything.
Step CallerSearch::StepByFramePointer(Cursor& cursor) {
  const uint64_t frame = cursor.registers.fp();
  if (frame == 0 || frame % 8 != 0 || !IsOuterFrame(stack_, cursor.registers.sp(), frame + 8)) {
    return Step::kBadFrame;
  }
  const std::optional<uint64_t> return_address = stack_.ReadWord(frame + 8);
  if (!return_address) return Step::kOutsideCopy;
  if (!IsReturnAddress(*return_address)) return Step::kBadFrame;
  cursor = CallerAt(frame + 8, *return_address, stack_.ReadWord(frame));
  return Step::kContinue;
}

// Before Go 1.21, systemstack and asmcgocall have no frame, and following rbp would skip their
// caller. Its return address is the word that follows a call to this very function and whose
// frame reaches exactly up to rbp.
Step CallerSearch::StepBelowFramePointer(uint64_t function_start, const CodeRegion& region,
                                         Cursor& cursor) {
  const uint64_t frame = cursor.registers.fp();
  for (uint64_t size = 8; size <= kMaxSwitchingFrameBytes; size += 8) {
    const std::optional<uint64_t> word = stack_.ReadWord(frame - size);
    if (!word) break;
    if (*word < region.start || *word >= region.end) continue;
    const uint64_t elf_pc = *word - region.bias;
    if (region.table->Find(elf_pc, /*interrupted=*/false).cfa.operand !=
        static_cast<int64_t>(size) + 8)
      continue;
    const auto distance = CodeWindow(*region.file->elf, elf_pc).DirectCallDistance();
    if (!distance || elf_pc + *distance != function_start) continue;
    cursor = CallerAt(frame - size, *word, frame);
    return Step::kContinue;
  }
  return Step::kBadFrame;
}

// The goroutine's saved context moves with its stack, and frame sizes lead on from it, so it does
// not matter which of the pointers on a new stack have been adjusted yet.
Step CallerSearch::StepOutOfMorestack(Cursor& cursor) {
  // morestack also preempts. The scheduler then runs under it, on behalf of no goroutine.
  if (has_left_goroutine_) return Step::kReachedRoot;
  const uint64_t sp = cursor.registers.sp();
  const uint64_t top = stack_.ReadWord(sp).value_or(0);
  if (cursor.interrupted && IsInGoPrologue(top)) {
    cursor = CallerAt(sp, top, std::nullopt);
    return Step::kContinue;
  }
  const StackCopy::Goroutine& saved = stack_.goroutine;
  if (!stack_.ReadWord(saved.sp)) return Step::kOutsideCopy;
  if (!IsInGoPrologue(saved.pc)) return Step::kBadFrame;
  cursor = CallerAt(saved.sp - 8, saved.pc, std::nullopt);
  return Step::kContinue;
}

// The call to morestack is the only one that a Go function makes before it has a frame.
bool CallerSearch::IsInGoPrologue(uint64_t return_address) {
  const CodeRegion* region = space_.FindRegion(return_address - 1);
  if (region == nullptr || region->table == nullptr || !region->table->is_go()) return false;
  const uint64_t elf_pc = return_address - region->bias;
  if (!region->table->IsReturnAddress(elf_pc)) return false;
  const UnwindRule& rule = region->table->Find(elf_pc, /*interrupted=*/false);
  return rule.kind == UnwindRule::Kind::kExact && rule.cfa.operand == 8;
}

// Generated code is not read: that would cost a system call a frame, and runtimes redirect return
// addresses to their deoptimisation handlers.
bool CallerSearch::IsReturnAddress(uint64_t address) {
  const CodeRegion* region = space_.FindRegion(address - 1);
  return region != nullptr &&
         (region->table == nullptr || region->table->IsReturnAddress(address - region->bias));
}

}  // namespace everflame
