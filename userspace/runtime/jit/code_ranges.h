#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <memory>

#include "userspace/frames/code.h"

namespace everflame {

// Disjoint address ranges with names. A new range replaces whatever it overlaps.
class CodeRanges {
 public:
  void Assign(uint64_t start, uint64_t end, std::shared_ptr<const NamedCode> code);
  void AssignAll(const CodeRanges& newer);

  // Null if no range holds the address. A range that is found is among the last to be dropped.
  std::shared_ptr<const NamedCode> Find(uint64_t address);

  // Drops about a quarter of the ranges, those longest unused, and returns their number.
  size_t DropOldest();

  size_t bytes() const { return bytes_; }

 private:
  struct Range {
    uint64_t end;
    uint64_t last_use;
    std::shared_ptr<const NamedCode> code;
  };
  using Map = absl::btree_map<uint64_t, Range>;

  static size_t BytesOf(const Range& range);
  void Insert(uint64_t start, Range range);
  Map::iterator Erase(Map::iterator position);

  Map by_start_;
  uint64_t uses_ = 0;
  size_t bytes_ = 0;
};

}  // namespace everflame
