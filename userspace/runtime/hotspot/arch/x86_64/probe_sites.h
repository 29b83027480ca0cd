#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "userspace/binary/elf/elf_file.h"

namespace everflame::hotspot {

// A breakpoint in the middle of an instruction would corrupt the target, so each of these gives a
// file offset only if the code bears out what the symbol or the note claims.
std::optional<uint64_t> FunctionProbeOffset(const ElfFile& elf, uint64_t elf_address);
std::optional<uint64_t> NopProbeOffset(const ElfFile& elf, uint64_t elf_address);

// The DWARF number of the register that passes one of the first three arguments.
uint8_t ArgumentRegister(size_t index);
// The same for the first of a note's arguments, such as "8@%r12 -4@%eax", if it is in a register.
std::optional<uint8_t> FirstUsdtRegister(std::string_view arguments);

}  // namespace everflame::hotspot
