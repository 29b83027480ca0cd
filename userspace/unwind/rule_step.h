#pragma once

#include "userspace/binary/unwind_rule.h"
#include "userspace/frames/frame_unwinder.h"

namespace everflame {

// Moves the cursor to the caller that the rule's CFA and values describe, whatever its kind.
// Leaves the cursor alone unless the result is kContinue.
Step StepByRule(const UnwindRule& rule, const StackCopy& stack, Cursor& cursor);

// Whether a caller can have its stack pointer at `caller_sp`: further up, or on another stack.
inline bool IsOuterFrame(const StackCopy& stack, uint64_t sp, uint64_t caller_sp) {
  const StackCopy::Segment& first = stack.segments[0];
  return caller_sp > sp || first.Spans(sp) != first.Spans(caller_sp);
}

}  // namespace everflame
