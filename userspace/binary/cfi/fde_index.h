#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "userspace/binary/cfi/records.h"
#include "userspace/binary/elf/address_table.h"
#include "userspace/binary/elf/elf_file.h"

namespace everflame {

// Finds the unwind entry for an address by reading only that entry. Threads can share it.
class FdeIndex {
 public:
  // Null if the file has no unwind data.
  static std::shared_ptr<const FdeIndex> Open(std::shared_ptr<const ElfFile> elf);

  std::optional<Fde> Find(uint64_t elf_address) const;
  std::optional<uint64_t> FunctionStart(uint64_t elf_address) const;

  size_t MemoryBytes() const;

 private:
  // .eh_frame or .debug_frame.
  struct Source {
    CfiFormat format = CfiFormat::kEhFrame;
    uint64_t position_to_file_offset = 0;  // Added to a record's position.
    uint64_t address_base = 0;             // Added to the table's keys.
    uint64_t position_base = 0;            // Added to the table's values.
    AddressTable table;
  };
  struct Record {
    CfiRecordHeader header;
    std::vector<uint8_t> bytes;

    Bytes body() const { return Bytes(bytes).subspan(header.header_bytes); }
  };

  explicit FdeIndex(std::shared_ptr<const ElfFile> elf) : elf_(std::move(elf)) {}

  bool AddSearchTable();
  void AddSection(const ElfFile::Section& section, CfiFormat format);
  std::optional<Record> ReadRecord(const Source& source, uint64_t position) const;
  std::shared_ptr<const Cie> FindCie(const Source& source, uint64_t position) const;

  std::shared_ptr<const ElfFile> elf_;
  std::vector<Source> sources_;
  mutable std::mutex cies_mutex_;
  mutable std::map<uint64_t, std::shared_ptr<const Cie>> cies_;  // By file offset.
};

}  // namespace everflame
