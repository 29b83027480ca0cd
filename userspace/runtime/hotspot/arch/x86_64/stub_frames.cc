// JavaUnwinder's steps through code that is no Java method.
#include "userspace/runtime/hotspot/frames/java_unwinder.h"

namespace everflame::hotspot {

// Tells a right stack pointer from a wrong one, when the return address is the same for both.
bool JavaUnwinder::HasCallerToo(const Caller& caller) {
  Blob* blob = code_.Find(caller.pc);
  if (blob == nullptr || !blob->is_method()) return true;
  const uint64_t slot = caller.sp + ShapeOfCaller(*blob, caller.pc).depth;
  return IsJavaCaller(CallerAt(slot, Word(slot - 8)));
}

// An adapter takes the return address into rax, keeps the caller's stack pointer in r13, makes room
// for the arguments, and puts the address back on top.
Step JavaUnwinder::UnwindAdapter(Cursor& cursor) {
  constexpr uint64_t kMostArgumentBytes = 4096;
  const Registers& registers = cursor.registers;
  const uint64_t sp = registers.sp();
  const uint64_t fp = registers.fp();
  const uint64_t rax = registers.Get(kRax).value_or(0);
  const uint64_t r13 = registers.Get(kR13).value_or(0);
  const uint64_t moved_sp = r13 - sp <= kMostArgumentBytes ? r13 : sp;
  for (const Caller& caller : {Caller{Word(sp), sp + 8, fp}, Caller{Word(sp), moved_sp, fp},
                               Caller{rax, moved_sp, fp}, Caller{rax, sp, fp}}) {
    if (IsJavaCaller(caller) && HasCallerToo(caller)) return MoveTo(caller, cursor);
  }
  return Step::kBadFrame;
}

Step JavaUnwinder::UnwindDispatch(Cursor& cursor) {
  const Caller caller = CallerAt(cursor.registers.sp(), cursor.registers.fp());
  return IsJavaCaller(caller) ? MoveTo(caller, cursor) : Step::kBadFrame;
}

bool JavaUnwinder::Calls(const Caller& caller, const Blob& callee) {
  Blob* blob = code_.Find(caller.pc);
  return blob != nullptr && callee.Contains(code_.CallBefore(*blob, caller.pc).target);
}

Step JavaUnwinder::UnwindStub(Blob& blob, Cursor& cursor) {
  constexpr uint64_t kLargestStubFrame = 8192;
  constexpr uint64_t kSearchedWords = 32;
  const uint64_t sp = cursor.registers.sp();
  const uint64_t fp = cursor.registers.fp();
  const bool may_have_frame = fp - sp <= kLargestStubFrame;
  const Caller by_size = CallerAt(sp + blob.frame_bytes - 8, Word(sp + blob.frame_bytes - 16));
  const Caller by_fp = CallerAt(fp + 8, Word(fp));
  const bool has_size = blob.frame_bytes >= 16;
  if (has_size && !cursor.interrupted && IsJavaCaller(by_size)) return MoveTo(by_size, cursor);

  // The entry barrier of a method pushes a word before it builds its frame.
  for (const Caller& caller :
       {CallerAt(sp, fp), CallerAt(sp + 8, fp), by_fp, CallerAt(fp + 16, Word(fp))}) {
    const bool possible = caller.sp - sp <= 16 || may_have_frame;
    if (possible && Calls(caller, blob)) return MoveTo(caller, cursor, /*keep_registers=*/true);
  }
  // The call to a stub that resolves it has been patched by now.
  if (has_size && IsJavaCaller(by_size) && HasCallerToo(by_size)) return MoveTo(by_size, cursor);
  for (uint64_t slot = sp + 16; slot < sp + 8 * kSearchedWords; slot += 8) {
    const Caller caller = CallerAt(slot, fp > slot && stack_->ReadWord(fp) ? fp : Word(slot - 8));
    if (Calls(caller, blob) && HasCallerToo(caller)) return MoveTo(caller, cursor);
  }
  // The thrower's frame is gone when these are jumped to, and its return address is on top.
  if (blob.name->name.find("xception") != std::string::npos) {
    for (const Caller& caller : {CallerAt(sp, fp), CallerAt(sp + 8, fp)}) {
      if (IsJavaCaller(caller) && HasCallerToo(caller)) return MoveTo(caller, cursor);
    }
  }
  if (!may_have_frame) return Step::kNoUnwindData;

  // The VM calls some stubs itself; the native walk will check that address.
  const bool from_native = !code_.Contains(by_fp.pc) && fp - sp <= 512;
  const bool built_frame = has_size || !cursor.interrupted;
  if (from_native || (built_frame && IsJavaCaller(by_fp)))
    return MoveTo(by_fp, cursor, /*keep_registers=*/true);
  return Step::kNoUnwindData;
}

}  // namespace everflame::hotspot
