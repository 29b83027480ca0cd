#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/binary/source_frame.h"

namespace everflame {

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;
};

// The lines, functions and inlined calls of one compilation unit, in about a tenth of the bytes of
// its DWARF. It has no index, so each call reads all of it.
class UnitTable {
 public:
  // For each address, its frames with the innermost first, and at least one. The last has no name
  // where only the line is known, as in assembly.
  std::vector<std::vector<SourceFrame>> Resolve(std::span<const uint64_t> sorted_addresses) const;

  size_t MemoryBytes() const { return bytes_.capacity(); }

 private:
  friend class UnitTableWriter;

  std::vector<uint8_t> bytes_;
  size_t unpacked_bytes_ = 0;  // 0 unless zstd has compressed them.
};

// Files are given by DWARF's numbers, and functions by the order in which their names are added.
class UnitTableWriter {
 public:
  static constexpr uint64_t kNoFile = UINT64_MAX;

  // Returns a number above 0, which the calls that were inlined into it give as their `caller`.
  uint32_t AddScope(uint32_t caller, uint32_t function, uint64_t call_file, uint32_t call_line,
                    std::span<const AddressRange> ranges);
  void AddLine(AddressRange range, uint64_t file, uint32_t line);
  void AddFunction(std::string_view qualifier, std::string_view name);

  // After the last scope and line, the path of each of these must be added in this order.
  const std::vector<uint64_t>& files() const { return files_; }
  void AddPath(std::string_view path);

  size_t size() const { return scopes_.size() + lines_.size() + functions_.size() + paths_.size(); }
  UnitTable Finish() &&;

 private:
  struct Line {
    AddressRange range;
    uint64_t file = kNoFile;
    uint32_t number = 0;
  };

  uint32_t IndexOfFile(uint64_t file);
  void WritePendingLine();

  std::string scopes_;
  std::string lines_;
  std::string functions_;
  std::string paths_;
  uint32_t scope_count_ = 0;
  uint64_t scope_address_ = 0;
  Line written_;
  Line pending_;  // It grows while the next rows say the same.
  uint32_t pending_file_index_ = 0;
  std::vector<uint64_t> files_;
  absl::flat_hash_map<uint64_t, uint32_t> file_indexes_;
};

}  // namespace everflame
