#pragma once

#include <string>
#include <vector>

#include "userspace/binary/dwarf/unit.h"
#include "userspace/binary/dwarf/unit_table.h"

namespace everflame {

// A unit's part of .debug_line. If that is missing or damaged, it has no lines and no files.
class DwarfLineProgram {
 public:
  explicit DwarfLineProgram(const DwarfUnit& unit);

  void WriteLines(UnitTableWriter& table) const;
  // Empty if there is no such file.
  std::string PathOf(uint64_t file) const;

 private:
  struct Path {
    DwarfValue name;
    uint64_t directory = 0;
  };

  std::vector<Path> ReadPaths(ByteReader& reader, const DwarfFormat& format) const;

  const DwarfUnit& unit_;
  DwarfBlock block_;
  Bytes program_;
  uint8_t instruction_bytes_ = 0;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 0;
  Bytes operand_counts_;  // Of the standard opcodes, from 1 on.
  std::vector<Path> directories_;
  std::vector<Path> files_;
};

}  // namespace everflame
