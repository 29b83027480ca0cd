#pragma once

#include <vector>

#include "userspace/targets/code_binding.h"

namespace everflame {

// The executable mappings of one process. A file is opened when a frame first lies in it.
class CodeMap {
 public:
  static constexpr size_t kMaxBytes = 2 << 20;

  // A Mapping, in little memory.
  struct Entry {
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t file_offset = 0;
    dev_t device = 0;
    uint64_t inode = 0;
    SharedPath path;
    std::shared_ptr<const std::vector<Mapping>> origins;  // Usually null.
    std::shared_ptr<const CodeBinding> binding;           // Set by Bind().

    bool has_file() const { return inode != 0 && path->starts_with('/'); }
    Mapping ToMapping() const;
  };

  // Replaces whatever the mapping overlaps. False if the map is full.
  bool Add(Mapping mapping, BinaryCache& binaries);
  // Keeps the bindings of the mappings that are unchanged. Returns how many found no room.
  size_t Replace(std::vector<Mapping> mappings, BinaryCache& binaries);

  const CodeRegion& Bind(Entry& entry, const CodeBinder& binder);
  // Lets the files that could not be read be tried again. Returns whether there were any.
  bool UnbindFailed();
  // For when the process has ended. What is bound stays so, but no longer keeps its files open.
  void ReleaseFiles() { sources_ = nullptr; }

  // Valid until the next Add() or Replace().
  Entry* Find(uint64_t address);
  // The last that starts at or below the address.
  Entry* FindBelow(uint64_t address);
  std::span<Entry> entries() { return *entries_; }
  // What this map takes beyond what it shares.
  size_t OwnBytes() const { return entries_.use_count() == 1 ? bytes_ : 0; }

 private:
  using Sources = std::vector<std::pair<uint64_t, std::shared_ptr<const FileSource>>>;

  static size_t BytesOf(const Entry& entry);
  void DropSources(uint64_t start, uint64_t end);

  // By address, without overlaps. A child shares its parent's until either of them adds one.
  std::shared_ptr<std::vector<Entry>> entries_ = std::make_shared<std::vector<Entry>>();
  // Shared likewise. Each has the start of the mapping that it was opened for.
  std::shared_ptr<Sources> sources_ = std::make_shared<Sources>();
  size_t bytes_ = 0;
};

}  // namespace everflame
