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
  sample_ns_ = sample_ns;
  places_.clear();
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
  constexpr size_t kMaxPlaces = 8;
  // The walker may have taken back the frames of a wrong guess.
  while (!places_.empty() && places_.back().first_frame > frames.size()) places_.pop_back();
  if (places_.size() < kMaxPlaces) places_.push_back({cursor.registers.sp(), frames.size()});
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
  return UnwindDispatch(cursor);
}

bool JavaUnwinder::Recover(const StackCopy& stack, Cursor& cursor) {
  stack_ = &stack;
  const std::optional<Caller> anchor = std::exchange(anchor_, std::nullopt);
  return anchor && IsJavaCaller(*anchor) && MoveTo(*anchor, cursor) == Step::kContinue;
}

}  // namespace everflame::hotspot
