#include "userspace/binary/dwarf/lines.h"

#include <dwarf.h>

#include <algorithm>
#include <map>

#include "userspace/binary/dwarf/line_program.h"
#include "userspace/binary/dwarf/names.h"
#include "userspace/binary/dwarf/split_dwarf.h"
#include "userspace/binary/dwarf/unit.h"

namespace everflame {
namespace {

constexpr size_t kMaxDwarfUnits = 1 << 16;
constexpr size_t kMaxUnitRanges = 1 << 20;
constexpr size_t kLeastDwarfBudgetBytes = 1 << 20;
constexpr size_t kBytesPerListedFunction = 64;

// Returns the functions whose names the table needs, in the order of their numbers.
std::vector<DwarfReference> WriteScopes(DwarfUnit& unit, UnitTableWriter& table) {
  using enum DwarfAttribute;
  std::vector<DwarfReference> functions;
  absl::flat_hash_map<DwarfReference, uint32_t> numbers;
  unit.ForEachCodeEntry([&](const DwarfEntry& entry, uint64_t offset, uint32_t outer) -> uint32_t {
    // GCC puts the code of a lambda inside the entry of the function around it.
    const bool is_inlined = entry.tag == DW_TAG_inlined_subroutine;
    const uint32_t caller = is_inlined ? outer : 0;
    const size_t bytes = table.size() + functions.size() * kBytesPerListedFunction;
    if ((is_inlined && caller == 0) || bytes > unit.file().budget.max_bytes()) return 0;
    const std::vector<AddressRange> ranges = unit.RangesOf(entry);
    if (ranges.empty()) return 0;

    const DwarfReference function = entry[kName] || entry[kLinkageName]
                                        ? DwarfReference(&unit.file(), offset)
                                        : unit.TargetOf(entry[kOrigin]);
    const auto [found, is_new] = numbers.try_emplace(function, functions.size());
    if (is_new) functions.push_back(function);
    const uint64_t file = entry[kCallFile] ? entry[kCallFile].number : UnitTableWriter::kNoFile;
    return table.AddScope(caller, found->second, file, entry[kCallLine].number, ranges);
  });
  return functions;
}

}  // namespace

// All that is in memory only while DWARF is being read.
class DwarfLines::Pass {
 public:
  explicit Pass(const DwarfLines& lines)
      : budget_(std::max(lines.max_bytes_, kLeastDwarfBudgetBytes)), file_(*lines.elf_, budget_) {
    if (lines.supplement_) file_.supplement = &supplement_.emplace(*lines.supplement_, budget_);
  }

  DwarfFile& file() { return file_; }
  bool IsCompressed() const {
    return file_.IsCompressed() || (supplement_ && supplement_->IsCompressed());
  }

  // The lines of a split unit stay with its skeleton. For any other, both arguments are the same.
  UnitTable MakeTable(const DwarfUnit& with_lines, DwarfUnit& with_functions) {
    UnitTableWriter table;
    for (const DwarfReference& function : WriteScopes(with_functions, table)) {
      if (table.size() > budget_.max_bytes()) return {};
      const DwarfName name = names_.Find(with_functions, function);
      table.AddFunction(name.qualifier, name.name);
    }
    const DwarfLineProgram program(with_lines);
    program.WriteLines(table);
    for (const uint64_t file : table.files()) {
      if (table.size() > budget_.max_bytes()) return {};
      table.AddPath(program.PathOf(file));
    }
    return budget_.Spend(table.size()) ? std::move(table).Finish() : UnitTable();
  }

  UnitTable MakeTable(uint64_t offset, SplitDwarf& split_dwarf) {
    const auto unit = DwarfUnit::Open(file_, {.info = offset}, DwarfUnit::Extent::kWhole);
    if (!unit) return {};
    const auto split = unit->root()[DwarfAttribute::kDwoName] ? split_dwarf.Find(*unit) : nullptr;
    return MakeTable(*unit, split ? *split : *unit);
  }

 private:
  DwarfBudget budget_;
  DwarfFile file_;
  std::optional<DwarfFile> supplement_;
  DwarfNames names_;
};

DwarfLines::DwarfLines(std::shared_ptr<const ElfFile> elf,
                       std::shared_ptr<const ElfFile> supplement, size_t max_bytes)
    : elf_(std::move(elf)), supplement_(std::move(supplement)), max_bytes_(max_bytes) {
  Pass pass(*this);
  DwarfFile& file = pass.file();
  const bool at_once = pass.IsCompressed();
  const auto extent = at_once ? DwarfUnit::Extent::kWhole : DwarfUnit::Extent::kRootOnly;
  for (uint64_t offset = 0; const uint64_t size = file.info.SizeOfRecord(offset); offset += size) {
    if (units_.size() == kMaxDwarfUnits || ranges_.size() > kMaxUnitRanges ||
        MemoryBytes() > file.budget.max_bytes() || !file.budget.Spend(64)) {
      break;
    }
    const auto unit = DwarfUnit::Open(file, {.info = offset}, extent);
    const auto ranges = unit ? unit->RangesOf(unit->root()) : std::vector<AddressRange>();
    if (ranges.empty()) continue;
    for (const AddressRange& range : ranges) ranges_.push_back({range, units_.size()});
    units_.push_back({offset});
    // A program can have thousands of .dwo files, so each waits until it is needed.
    if (at_once && !unit->root()[DwarfAttribute::kDwoName]) {
      table_bytes_ += units_.back().table.emplace(pass.MakeTable(*unit, *unit)).MemoryBytes();
    }
  }
  // Of several copies of an inline function, the linker keeps the first.
  std::ranges::sort(ranges_, {},
                    [](const UnitRange& item) { return std::pair(item.range.start, ~item.unit); });
  ranges_.shrink_to_fit();
  units_.shrink_to_fit();
}

std::optional<size_t> DwarfLines::FindUnit(uint64_t elf_address) const {
  auto next = std::ranges::upper_bound(ranges_, elf_address, {},
                                       [](const UnitRange& item) { return item.range.start; });
  // A unit's range may enclose those of others.
  for (int tries = 0; tries < 16 && next != ranges_.begin(); ++tries) {
    if (elf_address < (--next)->range.end) return next->unit;
  }
  return std::nullopt;
}

std::vector<std::vector<SourceFrame>> DwarfLines::Resolve(
    std::span<const uint64_t> sorted_elf_addresses, const std::string& path,
    const RootDirectory* root) {
  std::map<size_t, std::vector<size_t>> by_unit;
  for (size_t i = 0; i < sorted_elf_addresses.size(); ++i) {
    if (const auto unit = FindUnit(sorted_elf_addresses[i])) by_unit[*unit].push_back(i);
  }
  std::vector<std::vector<SourceFrame>> stacks(sorted_elf_addresses.size());
  std::optional<Pass> pass;
  std::optional<SplitDwarf> split_dwarf;
  for (const auto& [number, indexes] : by_unit) {
    Unit& unit = units_[number];
    if (!unit.table) {
      if (!pass) split_dwarf.emplace(path, root, pass.emplace(*this).file().budget);
      table_bytes_ += unit.table.emplace(pass->MakeTable(unit.offset, *split_dwarf)).MemoryBytes();
    }
    std::vector<uint64_t> addresses;
    for (const size_t index : indexes) addresses.push_back(sorted_elf_addresses[index]);
    std::vector<std::vector<SourceFrame>> found = unit.table->Resolve(addresses);
    for (size_t i = 0; i < indexes.size(); ++i) stacks[indexes[i]] = std::move(found[i]);
  }
  return stacks;
}

size_t DwarfLines::MemoryBytes() const {
  return units_.capacity() * sizeof(Unit) + ranges_.capacity() * sizeof(UnitRange) + table_bytes_;
}

}  // namespace everflame
