#include "userspace/symbolize/symbolizer.h"

#include <algorithm>

namespace everflame {

const FileNames& Symbolizer::Prepare(const Code& file, const SymbolSources& sources,
                                     std::span<const uint64_t> elf_addresses) {
  auto found = files_.find(&file);
  if (found == files_.end() || found->second.file.expired()) {
    files_.erase(&file);
    Entry fresh{file.weak_from_this(), FileNames(sources, limits_.max_dwarf_bytes)};
    found = files_.emplace(&file, std::move(fresh)).first;
  }
  Entry& entry = found->second;
  const size_t open_bytes = entry.names.symbols().MemoryBytes();
  entry.last_use = ++uses_;
  entry.names.Prepare(elf_addresses);
  if (entry.names.symbols().MemoryBytes() > open_bytes) LimitOpenBytes();
  return entry.names;
}

std::vector<Symbolizer::Entry*> Symbolizer::NewestFirst() {
  std::vector<Entry*> entries;
  entries.reserve(files_.size());
  for (auto& [file, entry] : files_) entries.push_back(&entry);
  std::ranges::sort(entries, std::greater(), &Entry::last_use);
  return entries;
}

void Symbolizer::LimitOpenBytes() {
  size_t kept_bytes = 0;
  for (Entry* entry : NewestFirst()) {
    FileSymbols& symbols = entry->names.symbols();
    if (kept_bytes + symbols.MemoryBytes() > limits_.max_open_bytes) symbols.ReleaseMemory();
    kept_bytes += symbols.MemoryBytes();
  }
}

void Symbolizer::Trim() {
  size_t kept_bytes = 0;
  for (Entry* entry : NewestFirst()) {
    if (kept_bytes + entry->names.NamesBytes() > limits_.max_names_bytes) entry->file.reset();
    if (!entry->file.expired()) kept_bytes += entry->names.NamesBytes();
  }
  absl::erase_if(files_, [](const auto& item) { return item.second.file.expired(); });
}

}  // namespace everflame
