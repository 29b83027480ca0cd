#include "userspace/binary/elf/dynamic_segment.h"

#include <algorithm>
#include <array>
#include <map>

#include "userspace/binary/elf/symbol_table.h"

namespace everflame {
namespace {

constexpr uint64_t kMaxDynamicBytes = 4096 * sizeof(Elf64_Dyn);
constexpr uint64_t kMaxHashChain = 4096;

template <typename T>
T ReadLoaded(const ElfFile& elf, uint64_t elf_address) {
  std::array<uint8_t, sizeof(T)> bytes{};
  return ByteReader(Bytes(bytes).first(elf.ReadAtAddress(elf_address, bytes))).Read<T>();
}

Elf64_Shdr LoadedTable(const ElfFile& elf, uint64_t elf_address, uint64_t bytes) {
  const std::optional<uint64_t> offset = elf.ToFileOffset(elf_address);
  if (elf_address == 0 || !offset || *offset > elf.size()) return {};
  return {.sh_offset = *offset, .sh_size = std::min(bytes, elf.size() - *offset)};
}

// GNU's hash table does not give their number. The last one ends the chain that begins last.
uint64_t CountHashedSymbols(const ElfFile& elf, uint64_t table) {
  const auto [bucket_count, first_hashed, filter_words, shift] =
      ReadLoaded<std::array<uint32_t, 4>>(elf, table);
  const uint64_t buckets = table + 16 + uint64_t{filter_words} * sizeof(uint64_t);
  const uint64_t bucket_bytes = uint64_t{bucket_count} * sizeof(uint32_t);
  uint64_t last = 0;
  ForEachRecord<uint32_t>(elf, LoadedTable(elf, buckets, bucket_bytes),
                          [&](uint64_t first) { last = std::max(last, first); });
  if (last < first_hashed) return first_hashed;
  for (const uint64_t end = last + kMaxHashChain; last < end; ++last) {
    const uint64_t link = buckets + bucket_bytes + (last - first_hashed) * sizeof(uint32_t);
    if ((ReadLoaded<uint32_t>(elf, link) & 1) != 0) return last + 1;
  }
  return first_hashed;
}

}  // namespace

DynamicTables ReadDynamicSegment(const ElfFile& elf) {
  const Elf64_Phdr* segment = elf.FindSegment(PT_DYNAMIC);
  if (segment == nullptr) return {};
  std::map<int64_t, uint64_t> values;
  ForEachRecord<Elf64_Dyn>(
      elf,
      {.sh_offset = segment->p_offset, .sh_size = std::min(segment->p_filesz, kMaxDynamicBytes)},
      [&](const Elf64_Dyn& entry) {
        if (!values.contains(DT_NULL)) values[entry.d_tag] = entry.d_un.d_val;
      });
  uint64_t count = 0;
  if (values.contains(DT_HASH)) {
    count = ReadLoaded<uint32_t>(elf, values[DT_HASH] + sizeof(uint32_t));
  } else if (values.contains(DT_GNU_HASH)) {
    count = CountHashedSymbols(elf, values[DT_GNU_HASH]);
  }
  DynamicTables tables{.strings = LoadedTable(elf, values[DT_STRTAB], values[DT_STRSZ]),
                       .plt_relocations = LoadedTable(elf, values[DT_JMPREL], values[DT_PLTRELSZ]),
                       .relocations = LoadedTable(elf, values[DT_RELA], values[DT_RELASZ])};
  // Where nothing is exported, GNU's table does not count the imports either.
  ForEachRecord<Elf64_Rela>(elf, tables.plt_relocations, [&](const Elf64_Rela& relocation) {
    count = std::max<uint64_t>(count, ELF64_R_SYM(relocation.r_info) + 1);
  });
  tables.symbols = LoadedTable(elf, values[DT_SYMTAB], count * sizeof(Elf64_Sym));
  return tables;
}

}  // namespace everflame
