#include "userspace/binary/dwarf_lines.h"

#include <dwarf.h>

#include "userspace/base/byte_reader.h"

namespace everflame {
namespace {

constexpr size_t kMaxDwarfUnits = 1 << 16;
constexpr size_t kMaxParsedUnitBytes = 4 << 20;
constexpr size_t kLibdwBytesPerUnit = 1024;
// libdw unpacks a unit's whole line table at once.
constexpr size_t kParsedBytesPerLineByte = 32;
constexpr size_t kSmallLineTableBytes = 64 << 10;

Bytes LineSectionOf(Elf* elf) {
  const size_t names = elf64_getehdr(elf)->e_shstrndx;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    const char* name = elf_strptr(elf, names, elf64_getshdr(section)->sh_name);
    if (name == nullptr || std::string_view(name) != ".debug_line") continue;
    const Elf_Data* data = elf_getdata(section, nullptr);
    if (data != nullptr) return {static_cast<const uint8_t*>(data->d_buf), data->d_size};
  }
  return {};
}

uint64_t LineTableBytes(Dwarf_Die& unit, Bytes line_section) {
  Dwarf_Attribute attribute;
  Dwarf_Word offset = 0;
  if (dwarf_formudata(dwarf_attr(&unit, DW_AT_stmt_list, &attribute), &offset) != 0) return 0;
  ByteReader reader(line_section);
  reader.Seek(offset);
  const auto length = reader.Read<uint32_t>();
  return length == UINT32_MAX ? reader.Read<uint64_t>() : length;
}

}  // namespace

void DwarfLines::Reader::Restart() {
  dwarf.reset();
  if (image.empty() || elf_version(EV_CURRENT) == EV_NONE) return;
  elf.reset(elf_memory(image.data(), image.size()));
  if (elf) dwarf.reset(dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr));
}

DwarfLines::DwarfLines(std::vector<char> image, std::vector<char> supplement, size_t max_bytes)
    : supplement_{std::move(supplement)}, main_{std::move(image)} {
  ForgetUnits();
  if (main_.dwarf) IndexUnits(max_bytes);
  ForgetUnits();  // Indexing left something of every unit in libdw.
}

// libdw frees nothing until its handle is closed.
void DwarfLines::ForgetUnits() {
  units_.clear();
  unit_bytes_ = 0;
  main_.Restart();
  supplement_.Restart();
  if (main_.dwarf && supplement_.dwarf) dwarf_setalt(main_.dwarf.get(), supplement_.dwarf.get());
}

void DwarfLines::IndexUnits(size_t max_bytes) {
  const Bytes lines = LineSectionOf(main_.elf.get());
  const size_t max_table_bytes =
      std::max(max_bytes / kParsedBytesPerLineByte, kSmallLineTableBytes);
  Dwarf_CU* unit = nullptr;
  uint8_t type = 0;
  Dwarf_Die die;
  // Asking for a skeleton's split unit would make libdw open a path of the file's choosing.
  while (unit_count_ < kMaxDwarfUnits &&
         dwarf_get_units(main_.dwarf.get(), unit, &unit, nullptr, &type, &die, nullptr) == 0) {
    ++unit_count_;
    if (type == DW_UT_compile && LineTableBytes(die, lines) <= max_table_bytes) {
      unit_ranges_.Add(die);
    }
  }
  unit_ranges_.Sort();
}

std::vector<SourceFrame> DwarfLines::Resolve(uint64_t elf_address) {
  const Dwarf_Off offset = unit_ranges_.Find(elf_address);
  if (offset == 0) return {};
  auto unit = units_.find(offset);
  if (unit == units_.end()) {
    if (unit_bytes_ > kMaxParsedUnitBytes) ForgetUnits();
    Dwarf_Die die;
    if (dwarf_offdie(main_.dwarf.get(), offset, &die) == nullptr) return {};
    unit = units_.try_emplace(offset, die).first;
    unit_bytes_ += unit->second.MemoryBytes();
  }
  return unit->second.Resolve(elf_address);
}

size_t DwarfLines::MemoryBytes() const {
  return main_.image.size() + supplement_.image.size() + unit_ranges_.MemoryBytes() +
         unit_count_ * kLibdwBytesPerUnit + unit_bytes_;
}

}  // namespace everflame
