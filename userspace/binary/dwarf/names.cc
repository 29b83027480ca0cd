#include "userspace/binary/dwarf/names.h"

#include <dwarf.h>

#include "userspace/binary/demangle/demangle.h"

namespace everflame {
namespace {

constexpr int kMaxOriginHops = 8;
constexpr int kMaxQualifierParts = 128;
constexpr size_t kMaxQualifierBytes = 16384;
constexpr size_t kMaxReferableUnits = 1 << 18;

bool IsWrittenInC(const DwarfUnit& unit) {
  constexpr uint64_t kLanguageC17 = 0x2c;
  const uint64_t language = unit.root()[DwarfAttribute::kLanguage].number;
  return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
         language == DW_LANG_C11 || language == kLanguageC17;
}

}  // namespace

DwarfName DwarfNames::Find(DwarfUnit& home, const DwarfReference& function) {
  if (unit_bytes_ > home.file().budget.max_bytes()) {
    units_.clear();
    unit_bytes_ = 0;
  }
  Declaration declaration = Follow(home, function);
  if (IsMangled(declaration.linkage_name)) return {.name = std::move(declaration.linkage_name)};
  if (declaration.name.empty()) return {};
  // GCC gives no linkage name to lambdas and to functions that are private to a file.
  return {QualifierOf(home, declaration.last), std::move(declaration.name)};
}

DwarfNames::Declaration DwarfNames::Follow(DwarfUnit& home, DwarfReference entry) {
  Declaration found;
  for (int hops = 0; hops < kMaxOriginHops; ++hops) {
    const DwarfUnit* unit = UnitAround(home, entry);
    if (unit == nullptr) break;
    const DwarfEntry values = unit->EntryAt(entry.second);
    found.last = entry;
    if (found.linkage_name.empty()) {
      found.linkage_name = unit->StringOf(values[DwarfAttribute::kLinkageName]);
    }
    if (found.name.empty()) found.name = unit->StringOf(values[DwarfAttribute::kName]);
    entry = unit->TargetOf(values[DwarfAttribute::kOrigin]);
  }
  return found;
}

std::string DwarfNames::QualifierOf(DwarfUnit& home, DwarfReference declaration) {
  std::string qualifier;
  for (int i = 0; i < kMaxQualifierParts && qualifier.size() < kMaxQualifierBytes; ++i) {
    DwarfUnit* unit = UnitAround(home, declaration);
    if (unit == nullptr || IsWrittenInC(*unit)) break;
    const uint64_t scope = unit->ScopeAround(declaration.second);
    if (scope == 0) break;
    const bool is_namespace = unit->EntryAt(scope).tag == DW_TAG_namespace;
    // A method's body lies outside its class, so the scopes of its declaration count instead.
    Declaration outer = Follow(home, {declaration.first, scope});
    if (outer.name.empty()) outer.name = is_namespace ? "(anonymous namespace)" : "(anonymous)";
    qualifier.insert(0, outer.name + "::");
    declaration = outer.last;
  }
  return qualifier;
}

DwarfUnit* DwarfNames::UnitAround(DwarfUnit& home, const DwarfReference& entry) {
  if (home.Holds(entry)) return &home;
  const auto [file, offset] = entry;
  if (file == nullptr || home.is_split()) return nullptr;
  std::vector<uint64_t>& starts = unit_starts_.try_emplace(file, 1, 0).first->second;
  while (starts.back() <= offset && starts.size() < kMaxReferableUnits) {
    const uint64_t size = file->info.SizeOfRecord(starts.back());
    if (size == 0) return nullptr;
    starts.push_back(starts.back() + size);
  }
  const uint64_t start = *std::prev(std::ranges::upper_bound(starts, offset));
  const auto [found, is_new] = units_.try_emplace({file, start});
  std::unique_ptr<DwarfUnit>& unit = found->second;
  if (is_new) {
    unit = DwarfUnit::Open(*file, {.info = start}, DwarfUnit::Extent::kWhole);
    unit_bytes_ += unit ? unit->MemoryBytes() : sizeof(*found);
  }
  return unit && unit->Holds(entry) ? unit.get() : nullptr;
}

}  // namespace everflame
