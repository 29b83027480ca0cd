// JavaUnwinder's steps through the interpreter.
#include "userspace/runtime/hotspot/frames/java_unwinder.h"

namespace everflame::hotspot {

// Nothing unless a complete frame is there, whose bytecode pointer lies in its method.
std::optional<JavaUnwinder::Interpreted> JavaUnwinder::ReadInterpretedFrame(uint64_t sp,
                                                                            uint64_t fp) {
  if (fp < sp + kMethodSlot || !stack_->ReadWord(fp)) return std::nullopt;
  Method* method = methods_.Find(Word(fp - kMethodSlot)).get();
  if (method == nullptr) return std::nullopt;
  if (method->code_size == 0) return Interpreted{method};
  for (const uint64_t slot : kBytecodeSlots) {
    if (const auto bci = method->BciOf(Word(fp - slot))) return Interpreted{method, *bci};
  }
  // During a full collection, JDK 8 turns the pointer into an index.
  const uint64_t index = Word(fp - kBytecodeSlots[1]);
  if (index < method->code_size) return Interpreted{method, static_cast<int64_t>(index)};
  return std::nullopt;
}

Step JavaUnwinder::UnwindFrameless(const InterpreterMap::Stretch& stretch, Cursor& cursor,
                                   std::vector<Frame>& frames) {
  const Registers& registers = cursor.registers;
  const auto value_of = [&](Register number) { return registers.Get(number).value_or(0); };
  const bool entering = stretch.kind == InterpreterMap::Stretch::Kind::kEntering;
  if (entering) {
    if (Method* method = methods_.Find(value_of(kRbx)).get()) {
      frames.push_back(method->FrameAt(Execution::kInterpreted, 0));
    }
  }
  Caller caller{Word(registers.sp() + stretch.return_offset), value_of(stretch.caller_sp),
                value_of(kRbp)};
  if (stretch.return_register && !(entering && IsJavaCaller(caller))) {
    caller.pc = value_of(*stretch.return_register);
  }
  return IsJavaCaller(caller) ? MoveTo(caller, cursor) : Step::kBadFrame;
}

Step JavaUnwinder::UnwindInterpreted(Cursor& cursor, std::vector<Frame>& frames) {
  if (!interpreter_) interpreter_ = InterpreterMap::Read(vm_, layout_);
  const Registers& registers = cursor.registers;
  // A frameless intrinsic can also be a caller, of the routine that does its work.
  if (const InterpreterMap::Stretch* stretch = interpreter_->Find(registers.pc());
      stretch != nullptr && (cursor.interrupted || registers.Get(kR13))) {
    return UnwindFrameless(*stretch, cursor, frames);
  }

  const uint64_t sp = registers.sp();
  const uint64_t fp = registers.fp();
  std::optional<Interpreted> frame = ReadInterpretedFrame(sp, fp);
  uint64_t caller_sp = Word(fp - kSenderSpSlot);
  if (cursor.interrupted && fp >= sp) {
    // While the frame is being built, what lies below the stack pointer is stale.
    const uint64_t r13 = registers.Get(kR13).value_or(0);
    if (fp - sp < kSenderSpSlot) caller_sp = r13;
    if (fp - sp < kBytecodeSlots[0] || !frame) {
      const uint64_t method =
          fp - sp < kMethodSlot ? registers.Get(kRbx).value_or(0) : Word(fp - kMethodSlot);
      frame = Interpreted{methods_.Find(method).get(), 0};
    }
    // The slot is brought up to date only before calls.
    if (frame->method != nullptr) frame->bci = frame->method->BciOf(r13).value_or(frame->bci);
  }
  if (!frame || frame->method == nullptr)
    return stack_->ReadWord(fp) ? Step::kBadFrame : Step::kOutsideCopy;
  frames.push_back(frame->method->FrameAt(Execution::kInterpreted, frame->bci));
  if (caller_sp <= fp) return Step::kBadFrame;
  return MoveTo({Word(fp + 8), caller_sp, Word(fp)}, cursor);
}

}  // namespace everflame::hotspot
