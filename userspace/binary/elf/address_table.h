#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "userspace/binary/elf/elf_file.h"

namespace everflame {

// A table of pairs of signed words, sorted by the first. Of a long one only a sample of the keys
// stays in memory, and a search reads one block from the file.
class AddressTable {
 public:
  struct Entry {
    int64_t key = 0;
    int64_t value = 0;
  };
  struct NarrowEntry {
    int32_t key = 0;
    int32_t value = 0;
  };

  // Nothing if the table does not fit the file. The file must outlive the result.
  static std::optional<AddressTable> Open(const ElfFile& elf, uint64_t file_offset, uint64_t count,
                                          bool has_wide_entries);
  static AddressTable FromUnsorted(std::vector<NarrowEntry> entries);

  // The last entry whose key is at most `key`.
  std::optional<Entry> Find(int64_t key) const;

  size_t MemoryBytes() const;

 private:
  size_t entry_bytes() const { return has_wide_entries_ ? sizeof(Entry) : sizeof(NarrowEntry); }
  Entry EntryAt(Bytes entries, size_t index) const;
  std::optional<Entry> Search(Bytes entries, int64_t key) const;

  const ElfFile* elf_ = nullptr;
  uint64_t file_offset_ = 0;
  uint64_t size_bytes_ = 0;
  bool has_wide_entries_ = false;
  std::vector<uint8_t> whole_;       // The entries of a short table.
  std::vector<int64_t> block_keys_;  // The first key in each block of a long one.
};

}  // namespace everflame
