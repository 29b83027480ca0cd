#pragma once

#include <cstdint>
#include <vector>

#include "userspace/frames/code.h"
#include "userspace/frames/registers.h"
#include "userspace/frames/stack_copy.h"

namespace everflame {

// The outcome of moving from one frame to its caller.
enum class Step : uint8_t {
  kContinue,
  kReachedRoot,
  kOutsideCopy,   // The caller's frame was not copied.
  kUnmappedCode,  // The program counter lies in no executable mapping.
  kNoUnwindData,  // Nothing tells where the caller is.
  kBadFrame,      // The stack or the registers contradict the unwind data.
};

// The frame that a walk has come to.
struct Cursor {
  Registers registers;
  // The program counter is exact, as in the leaf or under a signal. Else it is a return address.
  bool interrupted = false;
};

// A runtime's part in a walk.
class FrameUnwinder {
 public:
  virtual ~FrameUnwinder() = default;

  // Whether the code is the runtime's own, so that only it knows where the caller is.
  virtual bool Contains(uint64_t /*pc*/) { return false; }
  // For such code. Appends what the cursor's frame stands for, innermost first, and moves to its
  // caller.
  virtual Step Unwind(const StackCopy&, Cursor&, std::vector<Frame>&) {
    return Step::kNoUnwindData;
  }
  // Called when a native step has failed. May move the cursor to the runtime's last known frame.
  virtual bool Recover(const StackCopy&, Cursor&) { return false; }
  // Called once a native frame's caller is found. That frame is the last of `frames`, and has the
  // stack from `sp` up to `caller_sp`. An interpreter puts the frames that it runs there before it,
  // or in its place.
  virtual void AddFramesAt(uint64_t /*sp*/, uint64_t /*caller_sp*/,
                           std::vector<Frame>& /*frames*/) {}
};

}  // namespace everflame
