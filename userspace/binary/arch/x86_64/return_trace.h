#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "userspace/binary/unwind_rule.h"

// Code without unwind data still has to find its own return address. These functions follow it
// from the program counter to a return, and note what it does to the stack on the way.
namespace everflame {

// Fills the buffer with the code at an address, and returns the number of bytes read.
using CodeReader = std::function<size_t(uint64_t address, std::span<uint8_t> out)>;

// For compiled or hand-written code, such as musl's.
std::optional<UnwindRule> TraceToReturn(const CodeReader& read, uint64_t pc, bool interrupted);

// For the interrupted instruction in code that keeps frame pointers. Looks only a short way
// ahead, for signs that this frame is not yet, or no longer, linked into their chain.
std::optional<UnwindRule> TraceToFrameEdge(const CodeReader& read, uint64_t pc);

}  // namespace everflame
