#include "userspace/symbolize/symbolizer.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/base/lru.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

constexpr size_t kOpenBytesWhenShort = 4 << 20;

}  // namespace

const FileNames& Symbolizer::Prepare(const Code& file, const SymbolSources& sources,
                                     std::span<const uint64_t> elf_addresses,
                                     std::span<const uint64_t> variable_addresses) {
  auto found = files_.find(&file);
  const uint64_t recoveries = sources.elf->recoveries();
  if (found == files_.end() || found->second.file.expired() ||
      found->second.recoveries != recoveries) {
    files_.erase(&file);
    Entry fresh{file.weak_from_this(), FileNames(sources, limits_.max_dwarf_bytes), recoveries};
    found = files_.emplace(&file, std::move(fresh)).first;
  }
  Entry& entry = found->second;
  FileSymbols& symbols = entry.names.symbols();
  const size_t open_bytes = symbols.MemoryBytes();
  const bool had_skipped_dwarf = symbols.dwarf_too_large();
  if (open_bytes == 0) symbols.set_max_dwarf_bytes(DwarfLimit());
  entry.last_use = ++uses_;
  entry.names.Prepare(elf_addresses);
  entry.names.PrepareVariables(variable_addresses);

  if (symbols.dwarf_too_large()) {
    const bool lacks_memory = symbols.skipped_dwarf_bytes() <= limits_.max_dwarf_bytes;
    if (lacks_memory && limits_.governor != nullptr) limits_.governor->CountShed("dwarf");
    if (!had_skipped_dwarf) ReportSkippedDwarf(sources.path, symbols.skipped_dwarf_bytes());
  }
  if (symbols.MemoryBytes() > open_bytes) LimitOpenBytes(limits_.max_open_bytes);
  return entry.names;
}

size_t Symbolizer::DwarfLimit() const {
  const MemoryGovernor* governor = limits_.governor;
  if (governor == nullptr) return limits_.max_dwarf_bytes;
  // An eighth of the default limit is the default --max-dwarf. Reading takes that much only at
  // worst and for a moment, so it is always granted, and no file's lines depend on the agent's
  // load.
  const size_t spare_bytes = governor->RoomBefore(Pressure::kCaches) / 4 * 3;
  return std::min(limits_.max_dwarf_bytes, std::max(governor->limit_bytes() / 8, spare_bytes));
}

void Symbolizer::ReportSkippedDwarf(const std::string& path, uint64_t bytes) {
  const bool lacks_memory = bytes <= limits_.max_dwarf_bytes;
  if (lacks_memory && !shortage_reports_.TryTake(MonotonicNs())) return;
  spdlog::info("{}: no lines or inlined calls, as its DWARF of {} MiB exceeds {}",
               ToPrintable(path), (bytes + (1 << 20) - 1) >> 20,
               lacks_memory ? "what --memory-limit leaves for it" : "--max-dwarf");
}

std::vector<Symbolizer::Entry*> Symbolizer::NewestFirst() {
  std::vector<Entry*> entries;
  for (auto* item :
       LeastRecentlyUsed(files_, [](const auto& each) { return each.second.last_use; })) {
    entries.push_back(&item->second);
  }
  std::ranges::reverse(entries);
  return entries;
}

void Symbolizer::LimitOpenBytes(size_t max_bytes) {
  size_t kept_bytes = 0;
  for (Entry* entry : NewestFirst()) {
    FileSymbols& symbols = entry->names.symbols();
    if (kept_bytes + symbols.MemoryBytes() > max_bytes) symbols.ReleaseMemory();
    kept_bytes += symbols.MemoryBytes();
  }
}

void Symbolizer::Trim() {
  const size_t dwarf_limit = DwarfLimit();
  size_t kept_bytes = 0;
  for (Entry* entry : NewestFirst()) {
    const uint64_t skipped_bytes = entry->names.symbols().skipped_dwarf_bytes();
    if (skipped_bytes != 0 && skipped_bytes <= dwarf_limit) entry->file.reset();
    if (kept_bytes + entry->names.NamesBytes() > limits_.max_names_bytes) entry->names.Forget();
    if (!entry->file.expired()) kept_bytes += entry->names.NamesBytes();
  }
  absl::erase_if(files_, [](const auto& item) { return item.second.file.expired(); });
}

void Symbolizer::ReleaseMemory() {
  for (auto& [file, entry] : files_) entry.names.Forget();
  Trim();
  // A shortage can last, and making libc's tables again in every window would cost far too much.
  LimitOpenBytes(std::min(limits_.max_open_bytes, kOpenBytesWhenShort));
}

}  // namespace everflame
