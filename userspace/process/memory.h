#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>

namespace everflame {

// Copies from a running process without stopping it. Returns the number of bytes read.
size_t ReadProcessMemory(pid_t pid, uint64_t address, std::span<uint8_t> out);

}  // namespace everflame
