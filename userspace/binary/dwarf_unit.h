#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <vector>

#include "userspace/binary/source_frame.h"

namespace everflame {

// Finds the DWARF entry, be it a unit or a function, whose code holds an address.
class DieRanges {
 public:
  void Add(Dwarf_Die& die);
  void Sort();
  // The entry's offset in .debug_info; 0 if there is none.
  Dwarf_Off Find(uint64_t elf_address) const;

  size_t MemoryBytes() const { return ranges_.capacity() * sizeof(Range); }

 private:
  struct Range {
    uint64_t start;
    uint64_t end;
    Dwarf_Off die_offset;
  };

  std::vector<Range> ranges_;
};

// The functions and lines of one compilation unit. It must not outlive the Dwarf handle.
class DwarfUnit {
 public:
  explicit DwarfUnit(Dwarf_Die unit);

  // Innermost first, and never empty. The last frame has no name
  // where only the line is known, as in assembly.
  std::vector<SourceFrame> Resolve(uint64_t elf_address);

  // Includes an estimate of what libdw holds for this unit.
  size_t MemoryBytes() const;

 private:
  void IndexFunctions(Dwarf_Die& parent, int depth);
  std::vector<Dwarf_Die> ScopesAround(uint64_t elf_address);
  SourceFrame LocateAddress(uint64_t elf_address);
  SourceFrame LocateCall(Dwarf_Die& inlined);
  std::string FullPath(const char* path);

  Dwarf_Die unit_;
  DieRanges functions_;
  size_t line_count_ = 0;
  size_t file_count_ = 0;
  Dwarf_Files* files_ = nullptr;
  uint64_t entries_left_ = 1 << 22;
};

}  // namespace everflame
