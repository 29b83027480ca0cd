#include "userspace/binary/dwarf/split_dwarf.h"

#include <dwarf.h>

#include <array>

#include "userspace/base/text.h"

namespace everflame {
namespace {

constexpr uint32_t kMaxPackageColumns = 16;
constexpr uint32_t kMaxPackageProbes = 1024;
constexpr uint64_t kStepsToOpenAFile = 16 << 10;

// .debug_cu_index is a hash table from IDs to rows, which give a unit's place in each section.
std::optional<DwarfUnitPlace> FindInPackageIndex(DwarfSection& index, uint64_t id) {
  constexpr uint64_t kHeaderBytes = 16;
  const auto [version, columns, rows, slots] =
      ByteReader(index.Peek(0, kHeaderBytes)).Read<std::array<uint32_t, 4>>();
  if ((version != 2 && version != 5) || columns > kMaxPackageColumns) return std::nullopt;
  const uint64_t row_numbers = kHeaderBytes + uint64_t{slots} * 8;
  const uint64_t titles = row_numbers + uint64_t{slots} * 4;
  for (uint64_t probe = 0; probe < std::min(slots, kMaxPackageProbes); ++probe) {
    const uint64_t slot = (id + probe * (id >> 32 | 1)) & (slots - 1);
    const bool matches = index.ReadNumber(kHeaderBytes + slot * 8, 8) == id;
    const uint64_t row = index.ReadNumber(row_numbers + slot * 4, 4);
    if (row == 0 || row > rows) break;
    if (!matches) continue;
    DwarfUnitPlace place;
    for (uint64_t column = 0; column < columns; ++column) {
      const uint64_t section = index.ReadNumber(titles + column * 4, 4);
      const uint64_t offset = index.ReadNumber(titles + (row * columns + column) * 4, 4);
      if (section == DW_SECT_INFO) place.info = offset;
      if (section == DW_SECT_ABBREV) place.abbrev = offset;
      if (section == DW_SECT_STR_OFFSETS) place.str_offsets = offset;
      if (section == DW_SECT_RNGLISTS && version == 5) place.rnglists = offset;
    }
    return place;
  }
  return std::nullopt;
}

}  // namespace

SplitDwarf::File::File(std::shared_ptr<const ElfFile> opened, DwarfBudget& budget)
    : elf(std::move(opened)),
      dwarf(*elf, budget, ".dwo"),
      index(*elf, elf->FindSection(".debug_cu_index"), budget) {}

std::unique_ptr<SplitDwarf::File> SplitDwarf::Open(const std::string& path) {
  if (root_ == nullptr || !budget_.Spend(kStepsToOpenAFile)) return nullptr;
  absl::StatusOr<Descriptor> descriptor = root_->OpenRegularFile(path);
  if (!descriptor.ok()) return nullptr;
  const auto elf = ElfFile::Open(*std::move(descriptor));
  if (!elf.ok()) return nullptr;
  auto file = std::make_unique<File>(*elf, budget_);
  // Any size will do for what can be read a unit at a time.
  const bool fits =
      !file->dwarf.IsCompressed() || file->dwarf.UnpackedBytes() <= budget_.max_bytes();
  return fits ? std::move(file) : nullptr;
}

std::unique_ptr<DwarfUnit> SplitDwarf::Find(const DwarfUnit& skeleton) {
  if (auto unit = FindInPackage(skeleton)) return unit;
  const std::string name = skeleton.StringOf(skeleton.root()[DwarfAttribute::kDwoName]);
  const std::string built_in = skeleton.StringOf(skeleton.root()[DwarfAttribute::kCompDir]);
  const std::string directory = path_.substr(0, path_.rfind('/'));
  // Where the compiler wrote it, and then where it would be if it had moved with the program.
  for (const std::string& path :
       {name.starts_with('/') ? name : fmt::format("{}/{}", built_in, name),
        fmt::format("{}/{}", directory, name), fmt::format("{}/{}", directory, BaseName(name))}) {
    if (auto unit = FindInObject(path, skeleton)) return unit;
  }
  return nullptr;
}

std::unique_ptr<DwarfUnit> SplitDwarf::FindInPackage(const DwarfUnit& skeleton) {
  if (!package_) {
    package_ = Open(path_ + ".dwp");
    if (!*package_) package_ = Open(fmt::format("/usr/lib/debug{}.dwp", path_));
  }
  if (!*package_) return nullptr;
  const auto place = FindInPackageIndex((*package_)->index, skeleton.dwo_id());
  if (!place) return nullptr;
  auto unit = DwarfUnit::Open((*package_)->dwarf, *place, DwarfUnit::Extent::kWhole, &skeleton);
  return unit && unit->dwo_id() == skeleton.dwo_id() ? std::move(unit) : nullptr;
}

std::unique_ptr<DwarfUnit> SplitDwarf::FindInObject(const std::string& path,
                                                    const DwarfUnit& skeleton) {
  object_ = Open(path);
  if (!object_) return nullptr;
  DwarfFile& file = object_->dwarf;
  for (uint64_t offset = 0; const uint64_t size = file.info.SizeOfRecord(offset); offset += size) {
    if (!budget_.Spend(64)) break;
    auto unit = DwarfUnit::Open(file, {.info = offset}, DwarfUnit::Extent::kWhole, &skeleton);
    if (unit && unit->dwo_id() == skeleton.dwo_id()) return unit;
  }
  return nullptr;
}

}  // namespace everflame
