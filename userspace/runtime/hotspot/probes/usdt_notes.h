#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/binary/elf/elf_file.h"

namespace everflame::hotspot {

struct UsdtNote {
  std::string name;
  std::string arguments;
  uint64_t elf_address = 0;
};

// The probes that fire without a semaphore. None if the notes are damaged.
std::vector<UsdtNote> ReadUsdtNotes(const ElfFile& elf);
std::vector<UsdtNote> ParseUsdtNotes(Bytes section);

}  // namespace everflame::hotspot
