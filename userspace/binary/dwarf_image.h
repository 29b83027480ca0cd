#pragma once

#include <cstdint>
#include <vector>

#include "userspace/binary/elf_file.h"

// libdw never gets a target's file, only an ELF image in our memory with the sections that lines
// and inlined calls need. Given the file, it would unpack every debug section whatever its size,
// and open any path that the file names.
namespace everflame {

// The size of those sections once unpacked; 0 if the file has no DWARF.
uint64_t DwarfImageBytes(const ElfFile& elf);

// Empty if a section is damaged, or compressed with anything but zlib.
std::vector<char> ReadDwarfImage(const ElfFile& elf, uint64_t max_bytes);

}  // namespace everflame
