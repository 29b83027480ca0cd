#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "userspace/binary/dwarf/entry.h"
#include "userspace/binary/dwarf/file.h"
#include "userspace/binary/dwarf/unit_table.h"

namespace everflame {

// An entry, by its file and its offset in .debug_info. The file is null if there is no such entry.
using DwarfReference = std::pair<DwarfFile*, uint64_t>;

// Where the parts of a unit begin in their sections. Only a .dwp needs more than the first.
struct DwarfUnitPlace {
  uint64_t info = 0;
  uint64_t abbrev = 0;
  uint64_t str_offsets = 0;
  uint64_t rnglists = 0;
};

// The entries of one unit, and what their attributes mean. It must not outlive its file.
class DwarfUnit {
 public:
  enum class Extent : uint8_t { kRootOnly, kWhole };
  // Gets each function and inlined call, its offset, and what it returned for the one around that
  // or else 0.
  using CodeVisitor = std::function<uint32_t(const DwarfEntry&, uint64_t offset, uint32_t outer)>;

  // Null if the unit is damaged, or holds only a type. A split unit needs its skeleton.
  static std::unique_ptr<DwarfUnit> Open(DwarfFile& file, const DwarfUnitPlace& place,
                                         Extent extent, const DwarfUnit* skeleton = nullptr);

  DwarfFile& file() const { return file_; }
  const DwarfEntry& root() const { return root_; }
  // What a skeleton and its split unit have in common.
  uint64_t dwo_id() const { return dwo_id_; }
  bool is_split() const { return skeleton_ != nullptr; }
  bool Holds(const DwarfReference& entry) const {
    return entry.first == &file_ && entry.second - place_.info < block_.bytes.size();
  }

  void ForEachCodeEntry(const CodeVisitor& visit);
  // The tag is 0 if the entry cannot be read.
  DwarfEntry EntryAt(uint64_t offset) const;
  // The namespace, class or function that holds the one at `offset`; 0 if there is none.
  uint64_t ScopeAround(uint64_t offset);

  // `holder` is what the value was read from, if not this unit.
  std::string StringOf(const DwarfValue& value, Bytes holder = {}) const;
  DwarfReference TargetOf(const DwarfValue& value) const;
  // Without the code that the linker discarded.
  std::vector<AddressRange> RangesOf(const DwarfEntry& entry) const;

  size_t MemoryBytes() const;

 private:
  // Positions in the unit.
  struct Scope {
    uint32_t position;
    uint32_t parent;
  };

  DwarfUnit(DwarfFile& file, const DwarfUnitPlace& place, const DwarfUnit* skeleton)
      : file_(file), place_(place), skeleton_(skeleton) {}

  bool ReadRoot();
  uint64_t AddressOf(const DwarfValue& value) const;
  uint64_t IndexedAddress(uint64_t index) const;
  uint64_t BaseAddress() const;
  void ReadOldRanges(uint64_t offset, std::vector<AddressRange>& ranges) const;
  void ReadRangeList(const DwarfValue& list, std::vector<AddressRange>& ranges) const;

  DwarfFile& file_;
  DwarfUnitPlace place_;
  const DwarfUnit* skeleton_;
  DwarfBlock block_;
  DwarfFormat format_;
  DwarfAbbreviations abbreviations_;
  uint64_t dwo_id_ = 0;
  DwarfEntry root_;
  size_t children_position_ = 0;  // 0 if the root has none.
  std::vector<Scope> scopes_;
  bool has_scopes_ = false;
};

// Linkers move the code that they discard to address 0, 1, -1 or -2.
inline bool IsDiscardedCode(uint64_t address) { return address + 2 < 4; }

}  // namespace everflame
