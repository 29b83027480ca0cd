#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "userspace/binary/elf/elf_file.h"

// Each architecture implements these.
namespace everflame::hotspot {

// A breakpoint in the middle of an instruction would corrupt the target, so each of these gives a
// file offset only if the code bears out what the symbol or the note claims.
std::optional<uint64_t> FunctionProbeOffset(const ElfFile& elf, uint64_t elf_address);
std::optional<uint64_t> NopProbeOffset(const ElfFile& elf, uint64_t elf_address);

// The DWARF number of the register that holds the first of a USDT note's arguments, if one does.
std::optional<uint8_t> FirstUsdtRegister(std::string_view arguments);

}  // namespace everflame::hotspot
