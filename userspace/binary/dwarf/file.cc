#include "userspace/binary/dwarf/file.h"

#include <array>

namespace everflame {
namespace {

// The last of that name: in a .dwo, gcc gives each type unit a section before the code's.
const ElfFile::Section* FindDwarfSection(const ElfFile& elf, std::string_view name,
                                         std::string_view suffix) {
  const std::string plain = fmt::format(".debug_{}{}", name, suffix);
  const std::string compressed = ".z" + plain.substr(1);
  const ElfFile::Section* found = nullptr;
  for (const ElfFile::Section& section : elf.sections()) {
    if (section.name == plain || section.name == compressed) found = &section;
  }
  return found;
}

auto SectionsOf(const DwarfFile& file) {
  return std::array{&file.info,        &file.abbrev, &file.line,   &file.line_str, &file.str,
                    &file.str_offsets, &file.addr,   &file.ranges, &file.rnglists};
}

}  // namespace

DwarfFile::DwarfFile(const ElfFile& elf, DwarfBudget& pass_budget, std::string_view suffix)
    : budget(pass_budget),
      info(elf, FindDwarfSection(elf, "info", suffix), budget),
      abbrev(elf, FindDwarfSection(elf, "abbrev", suffix), budget),
      line(elf, FindDwarfSection(elf, "line", suffix), budget),
      line_str(elf, FindDwarfSection(elf, "line_str", suffix), budget),
      str(elf, FindDwarfSection(elf, "str", suffix), budget),
      str_offsets(elf, FindDwarfSection(elf, "str_offsets", suffix), budget),
      addr(elf, FindDwarfSection(elf, "addr", suffix), budget),
      ranges(elf, FindDwarfSection(elf, "ranges", suffix), budget),
      rnglists(elf, FindDwarfSection(elf, "rnglists", suffix), budget) {}

uint64_t DwarfFile::UnpackedBytes() const {
  uint64_t bytes = 0;
  for (const DwarfSection* section : SectionsOf(*this)) bytes += section->size();
  return bytes;
}

bool DwarfFile::IsCompressed() const {
  return std::ranges::any_of(SectionsOf(*this), &DwarfSection::is_compressed);
}

uint64_t UnpackedDwarfBytes(const ElfFile& elf) {
  DwarfBudget none(0);
  return DwarfFile(elf, none).UnpackedBytes();
}

}  // namespace everflame
