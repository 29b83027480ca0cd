#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "userspace/binary/dwarf/section.h"

// How the entries of .debug_info are encoded.
namespace everflame {

struct DwarfFormat {
  uint16_t version = 0;
  uint8_t offset_bytes = 4;
  uint8_t address_bytes = 8;
};

// Reads the length and the version with which units and line tables begin.
DwarfFormat ReadDwarfFormat(ByteReader& reader);

// An attribute as it is stored. The number of a string in place is its position in the reader.
struct DwarfValue {
  uint64_t form = 0;
  uint64_t number = 0;

  explicit operator bool() const { return form != 0; }
};

// An unknown form fails the reader, since nothing after it can be found.
DwarfValue ReadDwarfValue(ByteReader& reader, uint64_t form, const DwarfFormat& format);

// The attributes that are kept. GNU's names from before DWARF 5 count as the standard ones.
enum class DwarfAttribute : uint8_t {
  kName,
  kLinkageName,
  kOrigin,  // The abstract instance or the declaration.
  kLowPc,
  kHighPc,
  kRanges,
  kCallFile,
  kCallLine,
  kLanguage,
  kStmtList,
  kCompDir,
  kAddrBase,
  kStrOffsetsBase,
  kRnglistsBase,
  kSplitRangesBase,
  kDwoName,
  kDwoId,
  kOther
};

struct DwarfEntry {
  uint64_t tag = 0;
  std::array<DwarfValue, static_cast<size_t>(DwarfAttribute::kOther) + 1> values{};

  const DwarfValue& operator[](DwarfAttribute name) const {
    return values[static_cast<size_t>(name)];
  }
};

// A unit's table of the shapes that its entries have.
class DwarfAbbreviations {
 public:
  struct Shape {
    uint64_t code = 0;
    uint64_t tag = 0;
    bool has_children = false;
    uint32_t first_field = 0;
    uint32_t field_count = 0;
    int32_t fixed_bytes = 0;  // Negative if entries of this shape differ in size.
  };

  DwarfAbbreviations() = default;
  DwarfAbbreviations(DwarfSection& section, uint64_t offset, const DwarfFormat& format,
                     DwarfBudget& budget);

  // Null for the entry that ends a list of children. An unknown code also fails the reader.
  const Shape* ReadShape(ByteReader& reader) const;
  // One of these must follow.
  DwarfEntry ReadEntry(ByteReader& reader, const Shape& shape) const;
  void SkipEntry(ByteReader& reader, const Shape& shape) const;

  size_t MemoryBytes() const {
    return shapes_.capacity() * sizeof(Shape) + fields_.capacity() * sizeof(Field);
  }

 private:
  struct Field {
    DwarfAttribute name;
    uint32_t form;
    int64_t constant;
  };

  bool Parse(Bytes bytes, DwarfBudget& budget);

  DwarfFormat format_;
  std::vector<Shape> shapes_;  // Sorted by code.
  std::vector<Field> fields_;
};

}  // namespace everflame
