#include "userspace/binary/dwarf/line_program.h"

#include <dwarf.h>

#include <utility>

namespace everflame {
namespace {

constexpr size_t kMaxLineTablePaths = 1 << 16;

// Turns the rows of a line program into ranges. Of several rows at one address, the last counts.
class LineRows {
 public:
  struct Row {
    uint64_t address = 0;
    uint64_t file = 1;
    uint32_t line = 1;
  };

  explicit LineRows(UnitTableWriter& table) : table_(table) {}

  void Add(const Row& row) {
    if (!std::exchange(is_in_sequence_, true)) {
      is_discarded_ = IsDiscardedCode(row.address);
    } else if (!is_discarded_ && previous_.address < row.address) {
      table_.AddLine({previous_.address, row.address}, previous_.file, previous_.line);
    }
    previous_ = row;
  }
  void EndSequence() { is_in_sequence_ = false; }

 private:
  UnitTableWriter& table_;
  Row previous_;
  bool is_in_sequence_ = false;
  bool is_discarded_ = false;
};

}  // namespace

DwarfLineProgram::DwarfLineProgram(const DwarfUnit& unit) : unit_(unit) {
  const DwarfValue& start = unit.root()[DwarfAttribute::kStmtList];
  if (!start) return;
  DwarfSection& section = unit.file().line;
  block_ = section.Read(start.number, section.SizeOfRecord(start.number));
  if (!unit.file().budget.Spend(block_.bytes.size())) return;

  ByteReader reader(block_.bytes);
  const DwarfFormat format = ReadDwarfFormat(reader);
  if (format.version == 5) reader.Take(2);  // The sizes of addresses and segments.
  const uint64_t header_bytes = ReadDwarfNumber(reader, format.offset_bytes);
  ByteReader program = reader;
  program.Take(header_bytes);
  instruction_bytes_ = reader.Read<uint8_t>();
  reader.Take(format.version >= 4 ? 2 : 1);  // Operations per instruction, and is_stmt.
  line_base_ = reader.Read<int8_t>();
  line_range_ = reader.Read<uint8_t>();
  operand_counts_ = reader.Take(reader.Read<uint8_t>() - 1);
  if (format.version == 5) {
    directories_ = ReadPaths(reader, format);
    files_ = ReadPaths(reader, format);
  } else {
    directories_.emplace_back();  // Both lists begin at 1.
    files_.emplace_back();
    for (std::vector<Path>* paths : {&directories_, &files_}) {
      for (size_t at = reader.position(); !reader.ReadString().empty(); at = reader.position()) {
        paths->push_back({{DW_FORM_string, at}});
        if (paths->size() > kMaxLineTablePaths) reader.Fail();
        if (paths != &files_) continue;
        paths->back().directory = reader.ReadUleb128();
        reader.ReadUleb128();  // Its time and its size.
        reader.ReadUleb128();
      }
    }
  }
  if (reader.ok() && line_range_ != 0) program_ = program.Take(program.remaining());
}

std::vector<DwarfLineProgram::Path> DwarfLineProgram::ReadPaths(ByteReader& reader,
                                                                const DwarfFormat& format) const {
  std::vector<std::pair<uint64_t, uint64_t>> columns(reader.Read<uint8_t>());
  for (auto& [content, form] : columns) {
    content = reader.ReadUleb128();
    form = reader.ReadUleb128();
  }
  const uint64_t count = reader.ReadUleb128();
  if (count > kMaxLineTablePaths || !unit_.file().budget.Spend(count * (1 + columns.size()))) {
    reader.Fail();
  }
  std::vector<Path> paths(reader.ok() ? count : 0);
  for (Path& path : paths) {
    for (const auto& [content, form] : columns) {
      const DwarfValue value = ReadDwarfValue(reader, form, format);
      if (content == DW_LNCT_path) path.name = value;
      if (content == DW_LNCT_directory_index) path.directory = value.number;
    }
  }
  return paths;
}

void DwarfLineProgram::WriteLines(UnitTableWriter& table) const {
  const size_t opcode_base = operand_counts_.size() + 1;
  ByteReader reader(program_);
  LineRows rows(table);
  LineRows::Row row;
  const auto advance = [&](uint64_t instructions) {
    row.address += instructions * instruction_bytes_;
  };
  const uint64_t max_bytes = unit_.file().budget.max_bytes();
  while (reader.remaining() > 0 && table.size() <= max_bytes) {
    const auto opcode = reader.Read<uint8_t>();
    if (opcode >= opcode_base) {
      const auto special = static_cast<uint8_t>(opcode - opcode_base);
      advance(special / line_range_);
      row.line += line_base_ + special % line_range_;
      rows.Add(row);
    } else if (opcode == 0) {
      ByteReader operands(reader.Take(reader.ReadUleb128()));
      const auto extended = operands.Read<uint8_t>();
      if (extended == DW_LNE_set_address) row.address = operands.Read<uint64_t>();
      if (extended != DW_LNE_end_sequence) continue;
      rows.Add(std::exchange(row, {}));
      rows.EndSequence();
    } else if (opcode == DW_LNS_copy) {
      rows.Add(row);
    } else if (opcode == DW_LNS_advance_pc) {
      advance(reader.ReadUleb128());
    } else if (opcode == DW_LNS_advance_line) {
      row.line += static_cast<uint32_t>(reader.ReadSleb128());
    } else if (opcode == DW_LNS_set_file) {
      row.file = reader.ReadUleb128();
    } else if (opcode == DW_LNS_const_add_pc) {
      advance((255 - opcode_base) / line_range_);
    } else if (opcode == DW_LNS_fixed_advance_pc) {
      row.address += reader.Read<uint16_t>();
    } else {
      for (int i = 0; i < operand_counts_[opcode - 1]; ++i) reader.ReadUleb128();
    }
  }
}

std::string DwarfLineProgram::PathOf(uint64_t file) const {
  if (file >= files_.size()) return {};
  std::string path = unit_.StringOf(files_[file].name, block_.bytes);
  const auto prepend = [&path](const std::string& directory) {
    if (!path.empty() && !path.starts_with('/') && !directory.empty())
      path = directory + '/' + path;
  };
  const uint64_t directory = files_[file].directory;
  if (directory >= directories_.size()) return path;
  prepend(unit_.StringOf(directories_[directory].name, block_.bytes));
  // Directory 0 is that of the compilation, which DWARF 5 repeats here. The others lie in it.
  const std::string home = unit_.StringOf(unit_.root()[DwarfAttribute::kCompDir]);
  if (home.starts_with('/') || !directories_[directory].name) prepend(home);
  return path;
}

}  // namespace everflame
