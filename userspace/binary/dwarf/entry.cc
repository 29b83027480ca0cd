#include "userspace/binary/dwarf/entry.h"

#include <dwarf.h>

namespace everflame {
namespace {

constexpr uint64_t kUsualAbbreviationBytes = 16 << 10;
constexpr uint64_t kMaxAbbreviationBytes = 256 << 10;
constexpr uint32_t kMaxFieldsPerShape = 128;

DwarfAttribute KeptAttribute(uint64_t name) {
  using enum DwarfAttribute;
  // clang-format off
  switch (name) {
    case DW_AT_name: return kName;
    case DW_AT_linkage_name: case DW_AT_MIPS_linkage_name: return kLinkageName;
    case DW_AT_abstract_origin: case DW_AT_specification: return kOrigin;
    case DW_AT_low_pc: return kLowPc;
    case DW_AT_high_pc: return kHighPc;
    case DW_AT_ranges: return kRanges;
    case DW_AT_call_file: return kCallFile;
    case DW_AT_call_line: return kCallLine;
    case DW_AT_language: return kLanguage;
    case DW_AT_stmt_list: return kStmtList;
    case DW_AT_comp_dir: return kCompDir;
    case DW_AT_addr_base: case DW_AT_GNU_addr_base: return kAddrBase;
    case DW_AT_str_offsets_base: return kStrOffsetsBase;
    case DW_AT_rnglists_base: return kRnglistsBase;
    case DW_AT_GNU_ranges_base: return kSplitRangesBase;
    case DW_AT_dwo_name: case DW_AT_GNU_dwo_name: return kDwoName;
    case DW_AT_GNU_dwo_id: return kDwoId;
    default: return kOther;
  }
  // clang-format on
}

// Negative unless the form is a number of a fixed size.
int FixedFormBytes(uint64_t form, const DwarfFormat& format) {
  // clang-format off
  switch (form) {
    case DW_FORM_flag_present: case DW_FORM_implicit_const:
      return 0;
    case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_flag: case DW_FORM_strx1:
    case DW_FORM_addrx1:
      return 1;
    case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
      return 2;
    case DW_FORM_strx3: case DW_FORM_addrx3:
      return 3;
    case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_ref_sup4: case DW_FORM_strx4:
    case DW_FORM_addrx4:
      return 4;
    case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sig8: case DW_FORM_ref_sup8:
      return 8;
    case DW_FORM_addr:
      return format.address_bytes;
    case DW_FORM_ref_addr:
      return format.version == 2 ? format.address_bytes : format.offset_bytes;
    case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_sec_offset: case DW_FORM_strp_sup:
    case DW_FORM_GNU_ref_alt: case DW_FORM_GNU_strp_alt:
      return format.offset_bytes;
    default:
      return -1;
  }
  // clang-format on
}

}  // namespace

DwarfFormat ReadDwarfFormat(ByteReader& reader) {
  DwarfFormat format;
  if (reader.Read<uint32_t>() == UINT32_MAX) {
    reader.Read<uint64_t>();
    format.offset_bytes = 8;
  }
  format.version = reader.Read<uint16_t>();
  if (format.version < 2 || format.version > 5) reader.Fail();
  return format;
}

DwarfValue ReadDwarfValue(ByteReader& reader, uint64_t form, const DwarfFormat& format) {
  if (form == DW_FORM_indirect) form = reader.ReadUleb128();
  if (const int bytes = FixedFormBytes(form, format); bytes >= 0) {
    return {form, ReadDwarfNumber(reader, bytes)};
  }
  const uint64_t position = reader.position();
  // clang-format off
  switch (form) {
    case DW_FORM_udata: case DW_FORM_ref_udata: case DW_FORM_strx: case DW_FORM_addrx:
    case DW_FORM_loclistx: case DW_FORM_rnglistx: case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
      return {form, reader.ReadUleb128()};
    case DW_FORM_sdata: return {form, static_cast<uint64_t>(reader.ReadSleb128())};
    case DW_FORM_string: reader.ReadString(); return {form, position};
    case DW_FORM_block1: reader.Take(reader.Read<uint8_t>()); break;
    case DW_FORM_block2: reader.Take(reader.Read<uint16_t>()); break;
    case DW_FORM_block4: reader.Take(reader.Read<uint32_t>()); break;
    case DW_FORM_block: case DW_FORM_exprloc: reader.Take(reader.ReadUleb128()); break;
    case DW_FORM_data16: reader.Take(16); break;
    default: reader.Fail();
  }
  // clang-format on
  return {};
}

DwarfAbbreviations::DwarfAbbreviations(DwarfSection& section, uint64_t offset,
                                       const DwarfFormat& format, DwarfBudget& budget)
    : format_(format) {
  // Nothing gives the length of a table.
  if (!Parse(section.Peek(offset, kUsualAbbreviationBytes), budget)) {
    Parse(section.Peek(offset, kMaxAbbreviationBytes), budget);
  }
  if (!std::ranges::is_sorted(shapes_, {}, &Shape::code))
    std::ranges::sort(shapes_, {}, &Shape::code);
}

bool DwarfAbbreviations::Parse(Bytes bytes, DwarfBudget& budget) {
  shapes_.clear();
  fields_.clear();
  if (!budget.Spend(1)) return false;
  ByteReader reader(bytes);
  while (const uint64_t code = reader.ReadUleb128()) {
    Shape shape{code, reader.ReadUleb128(), reader.Read<uint8_t>() != 0,
                static_cast<uint32_t>(fields_.size())};
    while (true) {
      const uint64_t name = reader.ReadUleb128();
      const auto form = static_cast<uint32_t>(reader.ReadUleb128());
      if (name == 0 && form == 0) break;
      const int64_t constant = form == DW_FORM_implicit_const ? reader.ReadSleb128() : 0;
      fields_.push_back({KeptAttribute(name), form, constant});
      const int size = FixedFormBytes(form, format_);
      shape.fixed_bytes = size < 0 || shape.fixed_bytes < 0 ? -1 : shape.fixed_bytes + size;
      if (++shape.field_count > kMaxFieldsPerShape) reader.Fail();
    }
    if (reader.ok()) shapes_.push_back(shape);
  }
  budget.Spend(reader.position());
  return reader.ok();
}

const DwarfAbbreviations::Shape* DwarfAbbreviations::ReadShape(ByteReader& reader) const {
  const uint64_t code = reader.ReadUleb128();
  if (code == 0) return nullptr;
  if (code <= shapes_.size() && shapes_[code - 1].code == code) return &shapes_[code - 1];
  const auto found = std::ranges::lower_bound(shapes_, code, {}, &Shape::code);
  if (found != shapes_.end() && found->code == code) return &*found;
  reader.Fail();
  return nullptr;
}

DwarfEntry DwarfAbbreviations::ReadEntry(ByteReader& reader, const Shape& shape) const {
  DwarfEntry entry{.tag = shape.tag};
  for (const Field& field : std::span(fields_).subspan(shape.first_field, shape.field_count)) {
    DwarfValue& value = entry.values[static_cast<size_t>(field.name)];
    value = ReadDwarfValue(reader, field.form, format_);
    if (field.form == DW_FORM_implicit_const) value.number = field.constant;
  }
  return reader.ok() ? entry : DwarfEntry{};
}

void DwarfAbbreviations::SkipEntry(ByteReader& reader, const Shape& shape) const {
  if (shape.fixed_bytes >= 0) {
    reader.Take(shape.fixed_bytes);
    return;
  }
  for (const Field& field : std::span(fields_).subspan(shape.first_field, shape.field_count)) {
    ReadDwarfValue(reader, field.form, format_);
  }
}

}  // namespace everflame
