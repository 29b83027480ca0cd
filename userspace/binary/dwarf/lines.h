#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "userspace/base/files.h"
#include "userspace/binary/dwarf/unit_table.h"
#include "userspace/binary/elf/elf_file.h"

namespace everflame {

// Source lines and inlined calls from one file's DWARF. No DWARF stays in memory, only a small
// table for each unit. That is made when the unit is first needed; in a compressed file, which can
// only be read from its start, all are made at once.
class DwarfLines {
 public:
  // `supplement` is the file that dwz made, or null. `max_bytes` bounds the memory and the work.
  DwarfLines(std::shared_ptr<const ElfFile> elf, std::shared_ptr<const ElfFile> supplement,
             size_t max_bytes);

  // As UnitTable::Resolve, but with no frame where no unit covers the address. Split DWARF is
  // looked for inside `root`, in which the process sees the file at `path`.
  std::vector<std::vector<SourceFrame>> Resolve(std::span<const uint64_t> sorted_elf_addresses,
                                                const std::string& path, const RootDirectory* root);

  size_t MemoryBytes() const;

 private:
  class Pass;

  struct Unit {
    uint64_t offset;  // In .debug_info.
    std::optional<UnitTable> table;
  };
  struct UnitRange {
    AddressRange range;
    size_t unit;
  };

  std::optional<size_t> FindUnit(uint64_t elf_address) const;

  std::shared_ptr<const ElfFile> elf_;
  std::shared_ptr<const ElfFile> supplement_;
  size_t max_bytes_;
  std::vector<Unit> units_;
  std::vector<UnitRange> ranges_;  // Our own index, because Clang writes no .debug_aranges.
  size_t table_bytes_ = 0;
};

}  // namespace everflame
