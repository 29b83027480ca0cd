// JavaUnwinder's steps through compiled methods, and out of Java code.
#include "userspace/runtime/hotspot/frames/java_unwinder.h"

namespace everflame::hotspot {

JavaUnwinder::Caller JavaUnwinder::CallerAt(uint64_t slot, uint64_t fp) const {
  return {Word(slot), slot + 8, fp};
}

Step JavaUnwinder::MoveTo(const Caller& caller, Cursor& cursor, bool keep_registers) const {
  if (caller.pc == 0) return stack_->ReadWord(caller.sp - 8) ? Step::kBadFrame : Step::kOutsideCopy;
  if (caller.sp < cursor.registers.sp()) return Step::kBadFrame;
  // Java code saves no registers for its callers.
  if (!keep_registers) cursor.registers.ForgetAll();
  cursor.registers.Set(kRip, caller.pc);
  cursor.registers.Set(kRsp, caller.sp);
  cursor.registers.Set(kRbp, caller.fp);
  cursor.interrupted = false;
  return Step::kContinue;
}

Step JavaUnwinder::UnwindMethod(Blob& blob, Cursor& cursor, std::vector<Frame>& frames) {
  const uint64_t sp = cursor.registers.sp();
  const uint64_t fp = cursor.registers.fp();
  const auto caller_of = [&](FrameShape shape) {
    return CallerAt(sp + shape.depth, shape.fp_saved ? Word(sp + shape.depth - 8) : fp);
  };
  const std::optional<uint64_t> pc =
      cursor.interrupted ? cursor.registers.pc() : ResolveReturn(blob, cursor.registers.pc(), sp);
  if (!pc) return Step::kBadFrame;

  const FrameShape complete = FrameShape::Complete(blob.frame_bytes);
  const bool at_java_call = !cursor.interrupted && scopes_.HasRecordAt(blob, *pc);
  FrameShape shape = at_java_call ? complete : code_.ShapeAt(blob, *pc);
  Caller caller = caller_of(shape);
  bool found = at_java_call || IsJavaCaller(caller);
  // The code ahead can mislead: it may have been patched, or jump before it tells. The code for
  // String.compareTo keeps one word pushed throughout its loops.
  const FrameShape one_pushed{complete.depth + 8, complete.fp_saved};
  for (const FrameShape other : {complete, one_pushed, FrameShape{0, false, false}}) {
    if (found || (other != complete && !cursor.interrupted)) break;
    shape = other;
    caller = caller_of(shape);
    found = IsJavaCaller(caller);
  }
  if (!found && blob.kind == Blob::Kind::kNativeWrapper && fp >= sp) {
    caller = CallerAt(fp + 8, Word(fp));  // It realigns the stack around calls into the VM.
    found = IsJavaCaller(caller);
  }

  // An instruction's record is at its end.
  if (!shape.in_body || !scopes_.AppendFrames(blob, *pc + (cursor.interrupted ? 1 : 0), frames)) {
    if (at_java_call) found = false;  // Going on would hide the calls that were inlined here.
    frames.push_back(
        blob.method->FrameAt(Execution::kCompiled, *pc < blob.verified_entry + 64 ? 0 : -1));
  }
  return found ? MoveTo(caller, cursor) : Step::kBadFrame;
}

// The stub through which native code calls Java. It keeps a frame pointer, saves the registers
// that C expects to survive, and has the JavaCallWrapper as its first argument.
Step JavaUnwinder::UnwindCallStub(Cursor& cursor) {
  constexpr uint64_t kWrapperSlot = 48;
  const uint64_t fp = cursor.registers.fp();
  const StackLayout::Calls& fields = layout_.calls;
  const uint64_t anchor = Word(fp - kWrapperSlot) + fields.wrapper_anchor.offset;
  anchor_.reset();
  if (const uint64_t sp = Word(anchor + fields.anchor_sp.offset); sp > fp) {
    const uint64_t pc = Word(anchor + fields.anchor_pc.offset);
    anchor_ = {pc != 0 ? pc : Word(sp - 8), sp, Word(anchor + fields.anchor_fp.offset)};
  }

  const Step step = MoveTo(CallerAt(fp + 8, Word(fp)), cursor);
  uint64_t slot = fp - kWrapperSlot;
  for (const Register saved : {kRbx, kR12, kR13, kR14, kR15})
    cursor.registers.Set(saved, Word(slot -= 8));
  return step;
}

// A virtual thread's older frames are on the heap. Above the thawed ones lies the entry of its
// continuation, whose size is not exported, and then the carrier's frames.
Step JavaUnwinder::UnwindReturnBarrier(Cursor& cursor) {
  const uint64_t sp = cursor.registers.sp();
  const uint64_t fp = cursor.registers.fp();
  for (const uint64_t entry_bytes :
       {uint64_t{64}, fp - sp, uint64_t{56}, uint64_t{72}, uint64_t{80}, uint64_t{96}}) {
    const Caller carrier = CallerAt(sp + entry_bytes + 8, Word(sp + entry_bytes));
    if (entry_bytes <= 1024 && IsJavaCaller(carrier)) return MoveTo(carrier, cursor);
  }
  return Step::kBadFrame;
}

}  // namespace everflame::hotspot
