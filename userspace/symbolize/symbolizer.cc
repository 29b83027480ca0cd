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
  const bool reopens = open_bytes == 0 && entry.was_closed && limits_.rest_after_rereading != 0;
  const bool must_wait =
      reopens && !entry.has_turn && (has_waiting_ || MonotonicNs() < rest_until_ns_);
  if (open_bytes == 0) symbols.set_max_dwarf_bytes(must_wait ? 0 : DwarfAllowance());
  entry.last_use = ++uses_;
  const int64_t start_ns = reopens ? ReadClockNs(CLOCK_THREAD_CPUTIME_ID) : 0;
  entry.names.Prepare(elf_addresses);

  if (symbols.dwarf_too_large() && !had_skipped_dwarf) {
    if (must_wait) entry.waiting_since = uses_;
    ReportSkippedDwarf(sources.path, symbols.skipped_dwarf_bytes(), must_wait);
  } else if (reopens && !must_wait && symbols.MemoryBytes() != 0) {
    constexpr int64_t kLongestRestNs = 600 * kSecond;
    const int64_t spent_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    const int64_t now_ns = MonotonicNs();
    const int64_t rest_ns =
        std::max<int64_t>(rest_until_ns_ - now_ns, 0) + spent_ns * limits_.rest_after_rereading;
    rest_until_ns_ = now_ns + std::min(rest_ns, kLongestRestNs);
    entry.has_turn = false;
  }
  const bool fits_alone = symbols.skipped_dwarf_bytes() <= limits_.max_dwarf_bytes;
  if (limits_.governor != nullptr && fits_alone && entry.names.LackDwarf(elf_addresses)) {
    limits_.governor->CountShed("dwarf");
  }
  if (symbols.MemoryBytes() > open_bytes) LimitOpenBytes();
  return entry.names;
}

size_t Symbolizer::DwarfAllowance() const {
  if (limits_.governor == nullptr) return limits_.max_dwarf_bytes;
  // The rest is for the units that are parsed.
  return std::min(limits_.max_dwarf_bytes, limits_.governor->RoomBefore(Pressure::kCaches) / 4 * 3);
}

void Symbolizer::ReportSkippedDwarf(const std::string& path, uint64_t bytes, bool must_wait) {
  const bool fits_alone = bytes <= limits_.max_dwarf_bytes;
  if (fits_alone) {
    int64_t& quiet_until_ns = must_wait ? quiet_about_turns_until_ns_ : quiet_until_ns_;
    if (MonotonicNs() < quiet_until_ns) return;
    quiet_until_ns = MonotonicNs() + (must_wait ? 3600 : 60) * kSecond;
  }
  spdlog::info("{}: no lines or inlined calls{}, as its DWARF of {} MiB exceeds {}",
               ToPrintable(path), must_wait ? " at new addresses for a while" : "",
               (bytes + (1 << 20) - 1) >> 20,
               must_wait    ? "what other files leave of --max-dwarf"
               : fits_alone ? "what --memory-limit leaves for it"
                            : "--max-dwarf");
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
    if (kept_bytes + symbols.MemoryBytes() > limits_.max_open_bytes) {
      entry->was_closed = !symbols.dwarf_too_large();
      symbols.ReleaseMemory();
    }
    kept_bytes += symbols.MemoryBytes();
  }
}

void Symbolizer::GiveTurnToLongestWaiting() {
  Entry* longest = nullptr;
  for (auto& [file, entry] : files_) {
    if (entry.waiting_since == 0) continue;
    if (longest == nullptr || entry.waiting_since < longest->waiting_since) longest = &entry;
  }
  has_waiting_ = longest != nullptr;
  if (!has_waiting_ || MonotonicNs() < rest_until_ns_) return;
  longest->names.ForgetThoseWithoutDwarf();
  longest->waiting_since = 0;
  longest->was_closed = longest->has_turn = true;
}

void Symbolizer::Trim() {
  const size_t allowance = DwarfAllowance();
  size_t kept_bytes = 0;
  for (Entry* entry : NewestFirst()) {
    const uint64_t skipped_bytes = entry->names.symbols().skipped_dwarf_bytes();
    const bool fits_now = skipped_bytes != 0 && skipped_bytes <= allowance;
    if (fits_now && entry->waiting_since == 0) entry->file.reset();
    if (kept_bytes + entry->names.NamesBytes() > limits_.max_names_bytes) entry->file.reset();
    if (!entry->file.expired()) kept_bytes += entry->names.NamesBytes();
  }
  absl::erase_if(files_, [](const auto& item) { return item.second.file.expired(); });
  GiveTurnToLongestWaiting();
}

}  // namespace everflame
