#pragma once

#include <cstddef>
#include <vector>

#include "userspace/frames/arch/x86_64/registers.h"
#include "userspace/frames/code.h"
#include "userspace/frames/stack_copy.h"
#include "userspace/unwind/address_space.h"

namespace everflame {

// Why a walk ended. The stack is complete only with kRoot.
enum class WalkEnd : uint8_t {
  kRoot,
  kDepthLimit,
  kOutsideCopy,
  kUnmappedCode,
  kNoUnwindData,
  kBadFrame,
  kUnreadable,      // The kernel could not copy a part of the stack, or we could not read it.
  kNoAddressSpace,  // The process was in exit or exec.
  kCodeReplaced,    // A runtime has changed its code since the sample, or has exited.
  kRuntimeTooSlow,  // Reading a runtime's structures has used up its share of our time.
};

// Appends at most `max_depth` frames, leaf first, through any mix of native, Go, generated and
// managed code. Where no caller can be established it stops, and keeps the frames found so far.
WalkEnd WalkStack(const Registers& registers, const StackCopy& stack, AddressSpace& space,
                  size_t max_depth, std::vector<Frame>& frames);

}  // namespace everflame
