#include "userspace/runtime/hotspot/frames/java_unwinder.h"

#include "userspace/base/clock.h"
#include "userspace/profile/names.h"

namespace everflame::hotspot {

absl::StatusOr<std::unique_ptr<JavaUnwinder>> JavaUnwinder::Open(const Vm& vm) {
  ASSIGN_OR_RETURN(const StackLayout layout, StackLayout::From(vm.structs));
  return std::make_unique<JavaUnwinder>(vm, layout);
}

JavaUnwinder::JavaUnwinder(const Vm& vm, const StackLayout& layout)
    : vm_(vm),
      layout_(layout),
      methods_(vm, layout_, check_),
      code_(vm, layout_, check_, methods_),
      scopes_(vm, layout_, code_, methods_),
      stubs_(vm),
      call_stub_(std::make_shared<NamedCode>(names::kJavaStubMapping, "call_stub")),
      frozen_frames_(std::make_shared<NamedCode>(names::kJavaStubMapping, "[frozen frames]")) {}

void JavaUnwinder::BeginWalk(int64_t sample_ns, int64_t quiet_since_ns) {
  check_.Begin(sample_ns, MonotonicNs(), quiet_since_ns);
  anchor_.reset();
  code_.DropReplaced();
  bytes_before_walk_ = MemoryBytes();
  if (call_stub_return_ == 0) {
    const uint64_t address = layout_.calls.return_address.Read(vm_.memory).value_or(0);
    if (address != 0 && code_.LoadHeaps()) call_stub_return_ = address;
  }
  return_barrier_ = stubs_.ReturnBarrier();
}

Validity JavaUnwinder::FinishWalk() {
  const Validity validity = check_.Finish(vm_.memory);
  if (validity == Validity::kValid) return validity;
  methods_.DropStale();
  code_.DropStale();
  return validity;
}

void JavaUnwinder::ReleaseMemory() {
  code_.Clear();
  methods_.Clear();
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

// The address that a compiled caller really returns to, or nothing if no call can return there.
std::optional<uint64_t> JavaUnwinder::ResolveReturn(Blob& blob, uint64_t pc, uint64_t sp) {
  if (pc != blob.deopt_entry &&
      (scopes_.HasRecordAt(blob, pc) || code_.CallBefore(blob, pc).is_call)) {
    return pc;
  }
  // Deoptimisation points a frame at its handler, and keeps the original in the frame. From JDK 26
  // the handler's entry follows a call, and so looks like any return address.
  const uint64_t original = Word(sp + blob.original_pc_offset);
  const bool is_handler =
      blob.Contains(original) && original < pc && scopes_.HasRecordAt(blob, original);
  return is_handler ? std::optional(original) : std::nullopt;
}

// Only calls into the runtime, which have no record, are made with more on the stack than the
// frame.
FrameShape JavaUnwinder::ShapeOfCaller(Blob& blob, uint64_t return_address) {
  if (scopes_.HasRecordAt(blob, return_address)) return FrameShape::Complete(blob.frame_bytes);
  return code_.ShapeAt(blob, return_address);
}

bool JavaUnwinder::IsJavaCaller(const Caller& caller) {
  if (!code_.Contains(caller.pc)) return false;
  if (caller.pc == return_barrier_) return true;
  if (caller.pc == call_stub_return_) return caller.fp > caller.sp && stack_->ReadWord(caller.fp);
  Blob* blob = code_.Find(caller.pc);
  if (blob == nullptr) return false;
  if (blob->kind == Blob::Kind::kInterpreter)
    return ReadInterpretedFrame(caller.sp, caller.fp).has_value();
  if (blob->is_method()) return ResolveReturn(*blob, caller.pc, caller.sp).has_value();
  return code_.CallBefore(*blob, caller.pc).is_call;
}

Step JavaUnwinder::Unwind(const StackCopy& stack, Cursor& cursor, std::vector<Frame>& frames) {
  // The caches can shrink only between walks. A real stack adds far less than this.
  constexpr size_t kMaxBytesPerWalk = 16 << 20;
  if (MemoryBytes() > bytes_before_walk_ + kMaxBytesPerWalk) return Step::kBadFrame;
  stack_ = &stack;
  const uint64_t pc = cursor.registers.pc();
  if (pc == call_stub_return_) {
    frames.push_back({.code = call_stub_.get()});
    return UnwindCallStub(cursor);
  }
  if (pc == return_barrier_) {
    frames.push_back({.code = frozen_frames_.get()});
    return UnwindReturnBarrier(cursor);
  }
  Blob* blob = code_.Find(pc);
  if (blob == nullptr) return Step::kNoUnwindData;
  if (blob->is_method()) return UnwindMethod(*blob, cursor, frames);
  if (blob->kind == Blob::Kind::kInterpreter) return UnwindInterpreted(cursor, frames);

  const bool is_shared = blob->name->name.starts_with("StubRoutines");
  const NamedCode* routine = is_shared ? stubs_.Find(pc) : nullptr;
  frames.push_back({.code = routine != nullptr ? routine : blob->name.get()});
  if (blob->kind == Blob::Kind::kStub) return UnwindStub(*blob, cursor);
  if (blob->kind == Blob::Kind::kAdapter) return UnwindAdapter(cursor);
  const Caller caller = CallerAt(cursor.registers.sp(), cursor.registers.Get(kRbp).value_or(0));
  return IsJavaCaller(caller) ? MoveTo(caller, cursor) : Step::kBadFrame;
}

Step JavaUnwinder::UnwindMethod(Blob& blob, Cursor& cursor, std::vector<Frame>& frames) {
  const uint64_t sp = cursor.registers.sp();
  const uint64_t fp = cursor.registers.Get(kRbp).value_or(0);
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
  const uint64_t fp = cursor.registers.Get(kRbp).value_or(0);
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
  const uint64_t fp = cursor.registers.Get(kRbp).value_or(0);
  for (const uint64_t entry_bytes :
       {uint64_t{64}, fp - sp, uint64_t{56}, uint64_t{72}, uint64_t{80}, uint64_t{96}}) {
    const Caller carrier = CallerAt(sp + entry_bytes + 8, Word(sp + entry_bytes));
    if (entry_bytes <= 1024 && IsJavaCaller(carrier)) return MoveTo(carrier, cursor);
  }
  return Step::kBadFrame;
}

bool JavaUnwinder::Recover(const StackCopy& stack, Cursor& cursor) {
  stack_ = &stack;
  const std::optional<Caller> anchor = std::exchange(anchor_, std::nullopt);
  return anchor && IsJavaCaller(*anchor) && MoveTo(*anchor, cursor) == Step::kContinue;
}

}  // namespace everflame::hotspot
