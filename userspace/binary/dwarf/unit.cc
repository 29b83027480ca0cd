#include "userspace/binary/dwarf/unit.h"

#include <dwarf.h>

#include <algorithm>

namespace everflame {
namespace {

constexpr uint64_t kMaxRootBytes = 32 << 10;
constexpr size_t kMaxEntryDepth = 1024;
constexpr size_t kLeastBytesPerScope = 5;  // On average. A hostile one takes only one.
constexpr size_t kMaxRangesPerEntry = 1 << 18;
constexpr size_t kMaxRangeEntryBytes = 21;

bool IsNamingScope(uint64_t tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
         tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

bool IsIndexedAddress(uint64_t form) {
  return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
         (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

bool IsIndexedString(uint64_t form) {
  return form == DW_FORM_strx || form == DW_FORM_GNU_str_index ||
         (form >= DW_FORM_strx1 && form <= DW_FORM_strx4);
}

void AddKeptRange(uint64_t start, uint64_t end, std::vector<AddressRange>& ranges) {
  if (!IsDiscardedCode(start) && start < end) ranges.push_back({start, end});
}

}  // namespace

std::unique_ptr<DwarfUnit> DwarfUnit::Open(DwarfFile& file, const DwarfUnitPlace& place,
                                           Extent extent, const DwarfUnit* skeleton) {
  const uint64_t most = extent == Extent::kWhole ? UINT32_MAX : kMaxRootBytes;
  std::unique_ptr<DwarfUnit> unit(new DwarfUnit(file, place, skeleton));
  unit->block_ = file.info.Read(place.info, std::min(file.info.SizeOfRecord(place.info), most));
  return unit->ReadRoot() ? std::move(unit) : nullptr;
}

bool DwarfUnit::ReadRoot() {
  ByteReader reader(block_.bytes);
  format_ = ReadDwarfFormat(reader);
  uint8_t type = DW_UT_compile;
  if (format_.version == 5) {
    type = reader.Read<uint8_t>();
    format_.address_bytes = reader.Read<uint8_t>();
  }
  const uint64_t abbrev_offset = ReadDwarfNumber(reader, format_.offset_bytes);
  if (format_.version < 5) format_.address_bytes = reader.Read<uint8_t>();
  if (type == DW_UT_skeleton || type == DW_UT_split_compile) {
    dwo_id_ = reader.Read<uint64_t>();
  } else if (type != DW_UT_compile && type != DW_UT_partial) {
    return false;
  }
  if (!reader.ok() || format_.address_bytes != sizeof(uint64_t)) return false;

  abbreviations_ = {file_.abbrev, place_.abbrev + abbrev_offset, format_, file_.budget};
  const DwarfAbbreviations::Shape* shape = abbreviations_.ReadShape(reader);
  if (shape == nullptr) return false;
  root_ = abbreviations_.ReadEntry(reader, *shape);
  if (root_[DwarfAttribute::kDwoId]) dwo_id_ = root_[DwarfAttribute::kDwoId].number;
  if (shape->has_children) children_position_ = reader.position();
  return reader.ok();
}

void DwarfUnit::ForEachCodeEntry(const CodeVisitor& visit) {
  scopes_.clear();
  has_scopes_ = true;
  if (children_position_ == 0) return;
  ByteReader reader(block_.bytes);
  reader.Seek(children_position_);
  struct Surroundings {
    uint32_t naming_scope = 0;
    uint32_t code = 0;
  };
  std::vector<Surroundings> open(1);
  const size_t max_scopes = block_.bytes.size() / kLeastBytesPerScope;
  while (!open.empty() && open.size() < kMaxEntryDepth && reader.ok()) {
    const auto position = static_cast<uint32_t>(reader.position());
    const DwarfAbbreviations::Shape* shape = abbreviations_.ReadShape(reader);
    if (shape == nullptr) {
      open.pop_back();
      continue;
    }
    if (!file_.budget.Spend(1 + shape->field_count)) return;
    Surroundings inner = open.back();
    if (visit && (shape->tag == DW_TAG_subprogram || shape->tag == DW_TAG_inlined_subroutine)) {
      inner.code =
          visit(abbreviations_.ReadEntry(reader, *shape), place_.info + position, inner.code);
    } else {
      abbreviations_.SkipEntry(reader, *shape);
    }
    if (IsNamingScope(shape->tag)) {
      if (inner.naming_scope != 0 && scopes_.size() < max_scopes)
        scopes_.push_back({position, inner.naming_scope});
      inner.naming_scope = position;
    }
    if (shape->has_children) open.push_back(inner);
  }
}

DwarfEntry DwarfUnit::EntryAt(uint64_t offset) const {
  ByteReader reader(block_.bytes);
  reader.Seek(offset - place_.info);
  const DwarfAbbreviations::Shape* shape = abbreviations_.ReadShape(reader);
  if (shape == nullptr || !file_.budget.Spend(1 + shape->field_count)) return {};
  const DwarfEntry entry = abbreviations_.ReadEntry(reader, *shape);
  file_.budget.Spend((reader.position() - (offset - place_.info)) / 16);  // Strings can be long.
  return entry;
}

uint64_t DwarfUnit::ScopeAround(uint64_t offset) {
  if (!has_scopes_) ForEachCodeEntry(nullptr);
  const uint64_t position = offset - place_.info;
  const auto found = std::ranges::lower_bound(scopes_, position, {}, &Scope::position);
  return found != scopes_.end() && found->position == position ? place_.info + found->parent : 0;
}

std::string DwarfUnit::StringOf(const DwarfValue& value, Bytes holder) const {
  std::string text;
  if (value.form == DW_FORM_string) {
    text = DwarfString((holder.empty() ? block_.bytes : holder).subspan(value.number));
  } else if (value.form == DW_FORM_strp) {
    text = file_.str.ReadString(value.number);
  } else if (value.form == DW_FORM_line_strp) {
    text = file_.line_str.ReadString(value.number);
  } else if (value.form == DW_FORM_GNU_strp_alt || value.form == DW_FORM_strp_sup) {
    if (file_.supplement != nullptr) text = file_.supplement->str.ReadString(value.number);
  } else if (IsIndexedString(value.form)) {
    // A split unit's offsets follow the table's header, which GNU's DWARF 4 does not have.
    const uint64_t header_bytes = format_.version == 5 ? 2 * format_.offset_bytes : 0;
    const uint64_t base = is_split() ? place_.str_offsets + header_bytes
                                     : root_[DwarfAttribute::kStrOffsetsBase].number;
    ByteReader slot(
        file_.str_offsets.Peek(base + value.number * format_.offset_bytes, format_.offset_bytes));
    const uint64_t offset = ReadDwarfNumber(slot, format_.offset_bytes);
    if (slot.ok()) text = file_.str.ReadString(offset);
  }
  return file_.budget.Spend(1 + text.size() / 16) ? text : std::string();
}

DwarfReference DwarfUnit::TargetOf(const DwarfValue& value) const {
  const uint64_t form = value.form;
  if (form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata)
    return {&file_, place_.info + value.number};
  if (form == DW_FORM_ref_addr && !is_split()) return {&file_, value.number};
  if (form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8) {
    return {file_.supplement, value.number};
  }
  return {};
}

uint64_t DwarfUnit::IndexedAddress(uint64_t index) const {
  const DwarfUnit& linked = is_split() ? *skeleton_ : *this;
  const uint64_t base = linked.root_[DwarfAttribute::kAddrBase].number;
  return linked.file_.addr.ReadNumber(base + index * sizeof(uint64_t), sizeof(uint64_t));
}

uint64_t DwarfUnit::AddressOf(const DwarfValue& value) const {
  return IsIndexedAddress(value.form) ? IndexedAddress(value.number) : value.number;
}

uint64_t DwarfUnit::BaseAddress() const {
  return is_split() ? skeleton_->BaseAddress() : AddressOf(root_[DwarfAttribute::kLowPc]);
}

std::vector<AddressRange> DwarfUnit::RangesOf(const DwarfEntry& entry) const {
  std::vector<AddressRange> ranges;
  const DwarfValue& high = entry[DwarfAttribute::kHighPc];
  if (const DwarfValue& list = entry[DwarfAttribute::kRanges]; list && format_.version == 5) {
    ReadRangeList(list, ranges);
  } else if (list) {
    ReadOldRanges(list.number, ranges);
  } else if (high) {
    const uint64_t start = AddressOf(entry[DwarfAttribute::kLowPc]);
    const bool is_address = high.form == DW_FORM_addr || IsIndexedAddress(high.form);
    AddKeptRange(start, is_address ? AddressOf(high) : start + high.number, ranges);
  }
  return ranges;
}

void DwarfUnit::ReadOldRanges(uint64_t offset, std::vector<AddressRange>& ranges) const {
  DwarfSection& section = (is_split() ? skeleton_->file_ : file_).ranges;
  if (is_split()) offset += skeleton_->root_[DwarfAttribute::kSplitRangesBase].number;
  uint64_t base = BaseAddress();
  bool is_discarded = false;
  for (size_t i = 0; i < kMaxRangesPerEntry && file_.budget.Spend(4); ++i) {
    ByteReader reader(section.Peek(offset + i * sizeof(AddressRange), sizeof(AddressRange)));
    const auto [start, end] = reader.Read<AddressRange>();
    if (start == 0 && end == 0) return;
    if (start == UINT64_MAX) {
      base = end;
      is_discarded = IsDiscardedCode(base) && base != 0;  // After 0 come whole addresses.
    } else if (!is_discarded) {
      AddKeptRange(base + start, base + end, ranges);
    }
  }
}

void DwarfUnit::ReadRangeList(const DwarfValue& list, std::vector<AddressRange>& ranges) const {
  // Before version 11, gcc left the lists of a split unit in the linked file.
  const DwarfUnit& owner = is_split() && file_.rnglists.size() == 0 ? *skeleton_ : *this;
  DwarfSection& section = owner.file_.rnglists;
  uint64_t offset = owner.place_.rnglists + list.number;
  if (list.form == DW_FORM_rnglistx) {
    const uint64_t table = owner.is_split() ? place_.rnglists + 2 * format_.offset_bytes + 4
                                            : owner.root_[DwarfAttribute::kRnglistsBase].number;
    offset = table +
             section.ReadNumber(table + list.number * format_.offset_bytes, format_.offset_bytes);
  }
  uint64_t base = BaseAddress();
  bool has_discarded_base = false;
  for (size_t i = 0; i < kMaxRangesPerEntry && file_.budget.Spend(4); ++i) {
    ByteReader reader(section.Peek(offset, kMaxRangeEntryBytes));
    const auto kind = reader.Read<uint8_t>();
    if (kind == DW_RLE_end_of_list || kind > DW_RLE_start_length) return;
    const auto address = [&] {
      return kind < DW_RLE_offset_pair    ? IndexedAddress(reader.ReadUleb128())
             : kind == DW_RLE_offset_pair ? base + reader.ReadUleb128()
                                          : reader.Read<uint64_t>();
    };
    const uint64_t start = address();
    if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address) {
      base = start;
      has_discarded_base = IsDiscardedCode(base);
    } else {
      const bool has_length = kind == DW_RLE_startx_length || kind == DW_RLE_start_length;
      const uint64_t end = has_length ? start + reader.ReadUleb128() : address();
      const bool is_discarded = kind == DW_RLE_offset_pair && has_discarded_base;
      if (reader.ok() && !is_discarded) AddKeptRange(start, end, ranges);
    }
    if (!reader.ok()) return;
    offset += reader.position();
  }
}

size_t DwarfUnit::MemoryBytes() const {
  return sizeof(*this) + block_.bytes.size() + abbreviations_.MemoryBytes() +
         scopes_.capacity() * sizeof(Scope);
}

}  // namespace everflame
