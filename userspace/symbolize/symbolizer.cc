#include "userspace/symbolize/symbolizer.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"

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
  FileSymbols& symbols = entry.names.symbols();
  const size_t open_bytes = symbols.MemoryBytes();
  const bool had_skipped_dwarf = symbols.dwarf_too_large();
  if (open_bytes == 0) symbols.set_max_dwarf_bytes(DwarfAllowance());
  entry.last_use = ++uses_;
  entry.names.Prepare(elf_addresses);
  if (symbols.dwarf_too_large() && !had_skipped_dwarf) {
    ReportSkippedDwarf(sources.path, symbols.skipped_dwarf_bytes());
  }
  if (symbols.MemoryBytes() > open_bytes) LimitOpenBytes();
  return entry.names;
}

size_t Symbolizer::DwarfAllowance() const {
  if (limits_.governor == nullptr) return limits_.max_dwarf_bytes;
  // The rest is for the units that are parsed.
  return std::min(limits_.max_dwarf_bytes, limits_.governor->RoomBefore(Pressure::kCaches) / 4 * 3);
}

void Symbolizer::ReportSkippedDwarf(const std::string& path, uint64_t bytes) {
  const bool for_memory = bytes <= limits_.max_dwarf_bytes;
  if (for_memory) {
    limits_.governor->CountShed("dwarf");
    if (MonotonicNs() < quiet_until_ns_) return;
    quiet_until_ns_ = MonotonicNs() + 60 * kSecond;
  }
  spdlog::info("{}: no lines or inlined calls, as its DWARF of {} MiB exceeds {}",
               ToPrintable(path), (bytes + (1 << 20) - 1) >> 20,
               for_memory ? "what --memory-limit leaves for it" : "--max-dwarf");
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
  const size_t allowance = DwarfAllowance();
  size_t kept_bytes = 0;
  for (Entry* entry : NewestFirst()) {
    const uint64_t skipped_bytes = entry->names.symbols().skipped_dwarf_bytes();
    if (skipped_bytes != 0 && skipped_bytes <= allowance) entry->file.reset();
    if (kept_bytes + entry->names.NamesBytes() > limits_.max_names_bytes) entry->file.reset();
    if (!entry->file.expired()) kept_bytes += entry->names.NamesBytes();
  }
  absl::erase_if(files_, [](const auto& item) { return item.second.file.expired(); });
}

}  // namespace everflame
