#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/binary/elf/elf_file.h"

namespace everflame {

// In lower-case hexadecimal; empty if these notes hold none.
std::string FindBuildId(Bytes notes);

struct UsdtNote {
  std::string name;
  std::string arguments;
  uint64_t elf_address = 0;

  bool operator==(const UsdtNote&) const = default;
};

// The probes that fire without a semaphore. None if the notes are damaged.
//
// BCC's reader cannot serve here. It opens the file by name, where it could hang or find other
// bytes, and it reads past the end of a damaged note. The tests compare this with it.
std::vector<UsdtNote> ReadUsdtNotes(const ElfFile& elf);
std::vector<UsdtNote> ParseUsdtNotes(Bytes section);

}  // namespace everflame
