#pragma once

#include <elf.h>

#include "userspace/binary/elf/elf_file.h"

namespace everflame {

// The tables that the loader uses, described as their section headers would. A file works without
// those headers, so tools such as sstrip remove them. A table that is missing has size 0.
struct DynamicTables {
  Elf64_Shdr symbols{};
  Elf64_Shdr strings{};
  Elf64_Shdr plt_relocations{};
  Elf64_Shdr relocations{};
};

DynamicTables ReadDynamicSegment(const ElfFile& elf);

}  // namespace everflame
