#pragma once

#include <cstdint>

#include "userspace/binary/elf/elf_file.h"

namespace everflame {

// What a function on the way to a futex wait is, by its machine code.
enum class WaiterKind : uint8_t {
  kOther,     // A condition variable, for one, or a function that cannot be read.
  kWrapper,   // It has no compare-and-swap, so its caller is what synchronises.
  kRustLock,  // The slow path of the standard library's Mutex or RwLock.
};

// Of the function at the ELF addresses [start, end).
WaiterKind KindOfWaiter(const ElfFile& elf, uint64_t start, uint64_t end);

}  // namespace everflame
