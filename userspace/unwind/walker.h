#pragma once

#include <cstddef>
#include <vector>

#include "userspace/process/code.h"
#include "userspace/process/registers_x86_64.h"
#include "userspace/process/stack_copy.h"
#include "userspace/unwind/address_space.h"

namespace everflame {

// Why a walk ended. The stack is complete only with kRoot.
enum class WalkEnd { kRoot, kDepthLimit, kOutsideCopy, kUnmappedCode, kNoUnwindData, kBadFrame };

// Appends at most `max_depth` frames, leaf first, through any mix of native, Go, generated and
// managed code. Where no caller can be established it stops, and keeps the frames found so far.
WalkEnd WalkStack(const Registers& registers, const StackCopy& stack, AddressSpace& space,
                  size_t max_depth, std::vector<Frame>& frames);

}  // namespace everflame
