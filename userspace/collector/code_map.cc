#include "userspace/collector/code_map.h"

#include <algorithm>

namespace everflame {
namespace {

CodeMap::Entry PartOf(const CodeMap::Entry& whole, uint64_t start, uint64_t end) {
  CodeMap::Entry part = whole;
  part.mapping.file_offset += start - whole.mapping.start;
  part.mapping.start = start;
  part.mapping.end = end;
  if (part.region) {
    part.region->start = start;
    part.region->end = end;
  }
  return part;
}

}  // namespace

bool CodeMap::Add(Mapping mapping) {
  if (entries_.use_count() > 1) entries_ = std::make_shared<std::vector<Entry>>(*entries_);
  const auto first = std::ranges::partition_point(
      *entries_, [&](const Entry& entry) { return entry.mapping.end <= mapping.start; });
  const auto last = std::partition_point(first, entries_->end(), [&](const Entry& entry) {
    return entry.mapping.start < mapping.end;
  });

  std::vector<Entry> replacement;
  if (first != last && first->mapping.start < mapping.start) {
    replacement.push_back(PartOf(*first, first->mapping.start, mapping.start));
  }
  const uint64_t end = mapping.end;
  replacement.push_back({.mapping = std::move(mapping)});
  if (first != last && std::prev(last)->mapping.end > end) {
    replacement.push_back(PartOf(*std::prev(last), end, std::prev(last)->mapping.end));
  }
  size_t bytes = bytes_;
  for (const Entry& entry : std::span(first, last)) bytes -= BytesOf(entry);
  for (const Entry& entry : replacement) bytes += BytesOf(entry);
  if (bytes > kMaxBytes) return false;
  bytes_ = bytes;
  entries_->insert(entries_->erase(first, last), std::make_move_iterator(replacement.begin()),
                   std::make_move_iterator(replacement.end()));
  return true;
}

size_t CodeMap::Replace(std::vector<Mapping> mappings) {
  CodeMap before = std::exchange(*this, {});
  size_t refused = 0;
  for (Mapping& mapping : mappings) {
    const uint64_t start = mapping.start;
    const Entry* known = before.Find(start);
    const bool unchanged = known != nullptr && known->mapping == mapping;
    if (!Add(std::move(mapping))) {
      ++refused;
    } else if (unchanged) {
      *Find(start) = *known;
    }
  }
  return refused;
}

void CodeMap::UnbindUnreadable() {
  for (Entry& entry : *entries_) {
    if (entry.binary && !entry.binary->file->elf) entry = {.mapping = std::move(entry.mapping)};
  }
}

CodeMap::Entry* CodeMap::Find(uint64_t address) {
  const auto found = std::ranges::partition_point(
      *entries_, [&](const Entry& entry) { return entry.mapping.end <= address; });
  return found != entries_->end() && found->mapping.start <= address ? &*found : nullptr;
}

const CodeRegion& CodeMap::Bind(Entry& entry, pid_t thread, const BinaryCache::Root& root,
                                BinaryCache& binaries) {
  if (entry.region) return *entry.region;
  const Mapping& mapping = entry.mapping;
  CodeRegion& region = entry.region.emplace(CodeRegion{.start = mapping.start, .end = mapping.end});
  if (!mapping.has_file() && !mapping.is_vdso()) return region;

  entry.binary = binaries.Open(thread, mapping, root);
  const std::shared_ptr<const ElfFile> elf = entry.binary->file->elf;
  if (!elf && mapping.is_shared_memory()) return region;
  const uint64_t file_offset = mapping.is_vdso() ? 0 : mapping.file_offset;
  const std::optional<uint64_t> elf_address =
      elf ? elf->AddressOfMapping(file_offset, mapping.end - mapping.start) : std::nullopt;
  // An ELF file's data can be mapped executable, and its symbols say nothing about that.
  if (elf && !elf_address) entry.binary = binaries.Unreadable(mapping.path);
  region.file = entry.binary->file.get();
  region.table = entry.binary->table.get();
  region.bias = mapping.start - elf_address.value_or(file_offset);
  return region;
}

}  // namespace everflame
