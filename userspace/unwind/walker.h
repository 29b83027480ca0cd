#pragma once

#include <cstddef>
#include <vector>

#include "userspace/frames/registers.h"
#include "userspace/frames/stack.h"
#include "userspace/frames/stack_copy.h"
#include "userspace/unwind/address_space.h"

namespace everflame {

// Appends at most `max_depth` frames, leaf first, through any mix of native, Go, generated and
// managed code. Where no caller can be established it stops, and keeps the frames found so far.
WalkEnd WalkStack(const Registers& registers, const StackCopy& stack, AddressSpace& space,
                  size_t max_depth, std::vector<Frame>& frames);

}  // namespace everflame
