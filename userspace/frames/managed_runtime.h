#pragma once

#include <cstdint>
#include <vector>

#include "userspace/frames/arch/x86_64/registers.h"
#include "userspace/frames/code.h"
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

// A runtime that knows the layout of its own frames.
class ManagedRuntime {
 public:
  virtual ~ManagedRuntime() = default;

  virtual bool Contains(uint64_t pc) = 0;
  // Appends what the cursor's frame stands for, innermost first, and moves to its caller.
  virtual Step Unwind(const StackCopy& stack, Cursor& cursor, std::vector<Frame>& frames) = 0;
  // Called when a native step has failed. May move the cursor to the runtime's last known frame.
  virtual bool Recover(const StackCopy& stack, Cursor& cursor) = 0;
};

}  // namespace everflame
