#pragma once

#include <cstdint>
#include <optional>

#include "userspace/base/byte_reader.h"
#include "userspace/frames/registers.h"
#include "userspace/frames/stack_copy.h"

namespace everflame {

// The value of a DWARF expression from unwind data. `initial`, if any, is pushed first. Nothing if
// the expression is malformed, runs too long, or needs a register or memory that is not known.
std::optional<uint64_t> EvaluateExpression(Bytes expression, const Registers& registers,
                                           const StackCopy& stack, std::optional<uint64_t> initial);

}  // namespace everflame
