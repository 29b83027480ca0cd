#include "userspace/binary/elf/address_table.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace everflame {
namespace {

constexpr uint64_t kMaxAddressTableEntries = 1 << 24;
constexpr size_t kMaxWholeTableBytes = 32 << 10;
constexpr size_t kTableBlockBytes = 1 << 10;
constexpr size_t kTableChunkBytes = 64 * kTableBlockBytes;

}  // namespace

std::optional<AddressTable> AddressTable::Open(const ElfFile& elf, uint64_t file_offset,
                                               uint64_t count, bool has_wide_entries) {
  if (count == 0 || count > kMaxAddressTableEntries || file_offset > elf.size()) {
    return std::nullopt;
  }
  AddressTable table;
  table.elf_ = &elf;
  table.file_offset_ = file_offset;
  table.has_wide_entries_ = has_wide_entries;
  table.size_bytes_ = count * table.entry_bytes();
  if (table.size_bytes_ > elf.size() - file_offset) return std::nullopt;

  std::vector<uint8_t> chunk;
  for (uint64_t done = 0; done < table.size_bytes_; done += chunk.size()) {
    chunk.resize(std::min<uint64_t>(kTableChunkBytes, table.size_bytes_ - done));
    if (elf.Read(file_offset + done, chunk) != chunk.size()) return std::nullopt;
    for (size_t block = 0; block < chunk.size(); block += kTableBlockBytes) {
      table.block_keys_.push_back(table.EntryAt(chunk, block / table.entry_bytes()).key);
    }
  }
  if (!std::ranges::is_sorted(table.block_keys_)) return std::nullopt;
  if (table.size_bytes_ <= kMaxWholeTableBytes) table.whole_ = std::move(chunk);
  return table;
}

AddressTable AddressTable::FromUnsorted(std::vector<NarrowEntry> entries) {
  std::ranges::sort(entries, {}, &NarrowEntry::key);
  const auto* bytes = reinterpret_cast<const uint8_t*>(entries.data());
  AddressTable table;
  table.whole_.assign(bytes, bytes + entries.size() * sizeof(NarrowEntry));
  return table;
}

std::optional<AddressTable::Entry> AddressTable::Find(int64_t key) const {
  if (!whole_.empty()) return Search(whole_, key);
  const size_t blocks = std::ranges::upper_bound(block_keys_, key) - block_keys_.begin();
  if (blocks == 0) return std::nullopt;
  const uint64_t start = (blocks - 1) * kTableBlockBytes;
  std::array<uint8_t, kTableBlockBytes> buffer;
  const auto block = std::span(buffer).first(std::min(buffer.size(), size_bytes_ - start));
  return Search(block.first(elf_->Read(file_offset_ + start, block)), key);
}

size_t AddressTable::MemoryBytes() const {
  return whole_.capacity() + block_keys_.capacity() * sizeof(int64_t);
}

AddressTable::Entry AddressTable::EntryAt(Bytes entries, size_t index) const {
  ByteReader reader(entries.subspan(index * entry_bytes()));
  if (has_wide_entries_) return reader.Read<Entry>();
  const auto entry = reader.Read<NarrowEntry>();
  return {entry.key, entry.value};
}

std::optional<AddressTable::Entry> AddressTable::Search(Bytes entries, int64_t key) const {
  size_t low = 0;
  for (size_t high = entries.size() / entry_bytes(); low < high;) {
    const size_t middle = (low + high) / 2;
    if (EntryAt(entries, middle).key <= key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) return std::nullopt;
  return EntryAt(entries, low - 1);
}

}  // namespace everflame
