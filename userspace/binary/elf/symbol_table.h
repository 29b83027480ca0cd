#pragma once

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/binary/elf/elf_file.h"

namespace everflame {

// Visits the fixed-size records of a section, and holds only a small buffer meanwhile.
template <typename Record, typename Visitor>
void ForEachRecord(const ElfFile& elf, const Elf64_Shdr& section, Visitor visit) {
  constexpr uint64_t kMaxRecords = 1 << 24;  // A sparse file can claim any size.
  constexpr uint64_t kRecordsPerRead = 2048;
  const uint64_t total = std::min(section.sh_size / sizeof(Record), kMaxRecords);
  std::vector<Record> buffer(std::min(total, kRecordsPerRead));
  for (uint64_t done = 0; done < total; done += buffer.size()) {
    const size_t wanted = std::min(total - done, kRecordsPerRead) * sizeof(Record);
    const size_t bytes = elf.Read(section.sh_offset + done * sizeof(Record),
                                  {reinterpret_cast<uint8_t*>(buffer.data()), wanted});
    for (const Record& record : std::span(buffer).first(bytes / sizeof(Record))) visit(record);
    if (bytes < wanted) return;
  }
}

// A view of one .symtab or .dynsym, which is empty if the file has none. Nothing is held in memory.
class SymbolTable {
 public:
  // `elf` must outlive the view. `section_type` is SHT_SYMTAB or SHT_DYNSYM. The latter is
  // found even in a file without section headers.
  SymbolTable(const ElfFile& elf, uint32_t section_type);

  bool empty() const { return symbols_.sh_size == 0; }
  bool has_section() const { return symbols_.sh_type != SHT_NULL; }
  const ElfFile& elf() const { return *elf_; }
  const Elf64_Shdr& symbols() const { return symbols_; }
  const Elf64_Shdr& strings() const { return strings_; }

  // The end of the symbol's section, or else of its segment. Nothing unless that holds code.
  std::optional<uint64_t> EndOfCodeAround(const Elf64_Sym& symbol) const;
  // Empty if the table is damaged.
  std::string NameOfSymbol(uint32_t index) const;

 private:
  const ElfFile* elf_;
  Elf64_Shdr symbols_{};
  Elf64_Shdr strings_{};
};

// Visits every symbol that has a name, in no particular order. Names have no @VERSION suffix.
void ForEachSymbol(const ElfFile& elf, uint32_t section_type,
                   const std::function<void(std::string_view name, const Elf64_Sym&)>& visit);

struct SymbolMatch {
  std::string name;  // Empty if no symbol applies.
  uint64_t start = 0;
  // False for the nearest label before the address: hand-written assembly often gives no size,
  // so the caller must decide whether the label reaches that far.
  bool has_size = false;
};

// The best code symbol for each address, from one pass over each table.
std::vector<SymbolMatch> MatchSymbols(std::span<const SymbolTable> tables,
                                      std::span<const uint64_t> sorted_elf_addresses);
// The same for the variables that contain the addresses.
std::vector<SymbolMatch> MatchVariables(std::span<const SymbolTable> tables,
                                        std::span<const uint64_t> sorted_elf_addresses);

}  // namespace everflame
