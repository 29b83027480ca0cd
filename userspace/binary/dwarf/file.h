#pragma once

#include "userspace/binary/dwarf/section.h"

namespace everflame {

// The sections of one file that lines and inlined calls need, for the length of one pass.
struct DwarfFile {
  // `suffix` is ".dwo" for split DWARF.
  DwarfFile(const ElfFile& elf, DwarfBudget& pass_budget, std::string_view suffix = "");

  // The size of the sections once unpacked; 0 if the file has no DWARF.
  uint64_t UnpackedBytes() const;
  bool IsCompressed() const;

  DwarfBudget& budget;
  DwarfSection info;
  DwarfSection abbrev;
  DwarfSection line;
  DwarfSection line_str;
  DwarfSection str;
  DwarfSection str_offsets;
  DwarfSection addr;
  DwarfSection ranges;
  DwarfSection rnglists;
  DwarfFile* supplement = nullptr;  // What dwz has moved out of this file.
};

uint64_t UnpackedDwarfBytes(const ElfFile& elf);

}  // namespace everflame
