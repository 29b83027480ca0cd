#pragma once

#include <vector>

#include "userspace/collector/binary_cache.h"

namespace everflame {

// The executable mappings of one process. A file is opened when a frame first lies in it.
class CodeMap {
 public:
  static constexpr size_t kMaxBytes = 2 << 20;

  struct Entry {
    Mapping mapping;
    std::optional<CodeRegion> region;  // Set by Bind().
    std::shared_ptr<Binary> binary;
  };

  // Replaces whatever the mapping overlaps. False if the map is full.
  bool Add(Mapping mapping);
  // Keeps the bindings of the mappings that are unchanged. Returns how many found no room.
  size_t Replace(std::vector<Mapping> mappings);

  // Lets the files that could not be opened be tried again.
  void UnbindUnreadable();

  // Valid until the next Add() or Replace().
  Entry* Find(uint64_t address);
  std::span<Entry> entries() { return *entries_; }
  // What this map takes beyond what it shares.
  size_t OwnBytes() const { return entries_.use_count() == 1 ? bytes_ : 0; }

  static const CodeRegion& Bind(Entry& entry, pid_t thread, const BinaryCache::Root& root,
                                BinaryCache& binaries);

 private:
  static size_t BytesOf(const Entry& entry) { return sizeof(Entry) + entry.mapping.path.size(); }

  // By address, without overlaps. A child shares its parent's until either of them adds one.
  std::shared_ptr<std::vector<Entry>> entries_ = std::make_shared<std::vector<Entry>>();
  size_t bytes_ = 0;
};

}  // namespace everflame
