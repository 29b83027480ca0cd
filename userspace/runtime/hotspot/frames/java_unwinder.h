#pragma once

#include "userspace/frames/frame_unwinder.h"
#include "userspace/runtime/hotspot/arch/interpreter.h"
#include "userspace/runtime/hotspot/frames/scopes.h"
#include "userspace/runtime/hotspot/frames/stub_names.h"

namespace everflame::hotspot {

// Steps through HotSpot's frames in a copied stack, from any instruction. Stacks are littered with
// stale return addresses that look valid, so it works out what kind of code it is in and where
// such code keeps its caller, and never searches blindly.
class JavaUnwinder final : public FrameUnwinder {
 public:
  // Fails if the layout tables lack a field that is needed.
  static absl::StatusOr<std::unique_ptr<JavaUnwinder>> Open(const Vm& vm);
  JavaUnwinder(const Vm& vm, const StackLayout& layout);

  // No method may have been freed between the two times.
  void BeginWalk(int64_t sample_ns, int64_t quiet_since_ns);
  // Unless this is kValid, the walk's frames are invalid.
  Validity FinishWalk();

  // Where one of the JVM's frames begins on the stack. With inlining it stands for several Frames.
  struct Place {
    uint64_t sp = 0;
    size_t first_frame = 0;
  };
  // Those of the innermost frames, if the last walk was of this sample.
  std::span<const Place> PlacesIn(int64_t sample_ns) const {
    return sample_ns == sample_ns_ ? places_ : std::span<const Place>();
  }

  size_t MemoryBytes() const { return code_.bytes() + methods_.bytes(); }
  // Not between BeginWalk() and the last use of its frames.
  void ReleaseMemory();

  bool Contains(uint64_t pc) override { return code_.Contains(pc); }
  Step Unwind(const StackCopy& stack, Cursor& cursor, std::vector<Frame>& frames) override;
  bool Recover(const StackCopy& stack, Cursor& cursor) override;

 private:
  struct Caller {
    uint64_t pc = 0;
    uint64_t sp = 0;
    uint64_t fp = 0;
  };
  struct Interpreted {
    Method* method = nullptr;
    int64_t bci = -1;
  };

  uint64_t Word(uint64_t address) const { return stack_->ReadWord(address).value_or(0); }
  bool IsJavaCaller(const Caller& caller);
  std::optional<uint64_t> ResolveReturn(Blob& blob, uint64_t pc, uint64_t sp);
  FrameShape ShapeOfCaller(Blob& blob, uint64_t return_address);

  // Each architecture implements the rest. First, in compiled_frames.cc:
  // The caller whose return address is stored at `slot`.
  Caller CallerAt(uint64_t slot, uint64_t fp) const;
  Step MoveTo(const Caller& caller, Cursor& cursor, bool keep_registers = false) const;
  Step UnwindMethod(Blob& blob, Cursor& cursor, std::vector<Frame>& frames);
  Step UnwindCallStub(Cursor& cursor);
  Step UnwindReturnBarrier(Cursor& cursor);

  // In interpreted_frames.cc:
  Step UnwindInterpreted(Cursor& cursor, std::vector<Frame>& frames);
  Step UnwindFrameless(const InterpreterMap::Stretch& stretch, Cursor& cursor,
                       std::vector<Frame>& frames);
  std::optional<Interpreted> ReadInterpretedFrame(uint64_t sp, uint64_t fp);

  // In stub_frames.cc:
  Step UnwindAdapter(Cursor& cursor);
  Step UnwindDispatch(Cursor& cursor);
  Step UnwindStub(Blob& blob, Cursor& cursor);
  bool Calls(const Caller& caller, const Blob& callee);
  bool HasCallerToo(const Caller& caller);

  const Vm& vm_;
  StackLayout layout_;
  StampCheck check_;
  MethodCache methods_;
  CodeCache code_;
  ScopeReader scopes_;
  StubNames stubs_;
  std::optional<InterpreterMap> interpreter_;
  size_t bytes_before_walk_ = 0;
  uint64_t call_stub_return_ = 0;  // 0 until the JVM has generated its first code.
  uint64_t return_barrier_ = 0;
  const std::shared_ptr<const NamedCode> call_stub_;
  const std::shared_ptr<const NamedCode> frozen_frames_;

  // Of the current walk.
  int64_t sample_ns_ = 0;
  std::vector<Place> places_;
  const StackCopy* stack_ = nullptr;
  std::optional<Caller> anchor_;  // The Java frame below the native code that called into Java.
};

}  // namespace everflame::hotspot
