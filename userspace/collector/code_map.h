#pragma once

#include <vector>

#include "userspace/collector/binary_cache.h"

namespace everflame {

// The executable mappings of one process. A file is opened when a frame first lies in it.
class CodeMap {
 public:
  static constexpr size_t kMaxMappings = 8192;

  struct Entry {
    Mapping mapping;
    std::optional<CodeRegion> region;  // Set by Bind().
    std::shared_ptr<Binary> binary;
  };

  // Replaces whatever the mapping overlaps. False if the map is full.
  bool Add(Mapping mapping);
  void Clear() { entries_.clear(); }

  // Valid until the next Add() or Clear().
  Entry* Find(uint64_t address);
  std::span<Entry> entries() { return entries_; }

  static const CodeRegion& Bind(Entry& entry, pid_t thread, const BinaryCache::Root& root,
                                BinaryCache& binaries);

 private:
  std::vector<Entry> entries_;  // By address, without overlaps.
};

}  // namespace everflame
