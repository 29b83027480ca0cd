#include "userspace/binary/dwarf_lines.h"

#include <dwarf.h>

namespace everflame {
namespace {

constexpr size_t kMaxDwarfUnits = 1 << 16;
constexpr size_t kMaxParsedUnitBytes = 4 << 20;
constexpr size_t kLibdwBytesPerUnit = 1024;

}  // namespace

void DwarfLines::Reader::Restart() {
  dwarf.reset();
  if (image.empty() || elf_version(EV_CURRENT) == EV_NONE) return;
  elf.reset(elf_memory(image.data(), image.size()));
  if (elf) dwarf.reset(dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr));
}

DwarfLines::DwarfLines(std::vector<char> image, std::vector<char> supplement)
    : supplement_{std::move(supplement)}, main_{std::move(image)} {
  ForgetUnits();
  if (main_.dwarf) IndexUnits();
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

void DwarfLines::IndexUnits() {
  Dwarf_CU* unit = nullptr;
  uint8_t type = 0;
  Dwarf_Die die;
  // Asking for a skeleton's split unit would make libdw open a path of the file's choosing.
  while (unit_count_ < kMaxDwarfUnits &&
         dwarf_get_units(main_.dwarf.get(), unit, &unit, nullptr, &type, &die, nullptr) == 0) {
    ++unit_count_;
    if (type == DW_UT_compile) unit_ranges_.Add(die);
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
