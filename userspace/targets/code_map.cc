#include "userspace/targets/code_map.h"

#include <algorithm>

namespace everflame {
namespace {

constexpr size_t kMaxOrigins = 2;

// Compilers at run time change their mappings often, and must not be examined each time.
bool IsKnownAsGenerated(const CodeMap::Entry& entry) {
  return entry.binding && !entry.binding->binary && !entry.binding->is_worth_retrying;
}

CodeMap::Entry PartOf(const CodeMap::Entry& whole, uint64_t start, uint64_t end) {
  CodeMap::Entry part = whole;
  part.file_offset += start - whole.start;
  part.start = start;
  part.end = end;
  if (IsKnownAsGenerated(whole)) part.origins = nullptr;
  part.binding = nullptr;
  return part;
}

// Anonymous memory that takes the place of a file's code may be a copy of it.
void InheritOrigins(Mapping& mapping, std::span<const CodeMap::Entry> replaced) {
  if (mapping.has_file() && !mapping.is_shared_memory()) return;
  for (const CodeMap::Entry& entry : replaced) {
    if (IsKnownAsGenerated(entry)) continue;
    if (entry.origins) {
      mapping.origins.insert(mapping.origins.end(), entry.origins->begin(), entry.origins->end());
    } else if (entry.has_file() && !IsSharedMemory(*entry.path)) {
      mapping.origins.push_back(entry.ToMapping());
    }
    if (mapping.origins.size() >= kMaxOrigins) return mapping.origins.resize(kMaxOrigins);
  }
}

bool IsSameMapping(const CodeMap::Entry& a, const CodeMap::Entry& b) {
  return std::tie(a.start, a.end, a.file_offset, a.device, a.inode, a.path) ==
         std::tie(b.start, b.end, b.file_offset, b.device, b.inode, b.path);
}

}  // namespace

Mapping CodeMap::Entry::ToMapping() const {
  return {
      start, end, file_offset, device, inode, *path, origins ? *origins : std::vector<Mapping>()};
}

// Paths are shared, but a process can make up as many as it likes.
size_t CodeMap::BytesOf(const Entry& entry) {
  size_t bytes = sizeof(Entry) + entry.path->size();
  if (!entry.origins) return bytes;
  for (const Mapping& origin : *entry.origins) bytes += sizeof(Mapping) + origin.path.size();
  return bytes;
}

bool CodeMap::Add(Mapping mapping, BinaryCache& binaries) {
  if (entries_.use_count() > 1) {
    entries_ = std::make_shared<std::vector<Entry>>(*entries_);
    if (sources_) sources_ = std::make_shared<Sources>(*sources_);
  }
  const auto first = std::ranges::partition_point(
      *entries_, [&](const Entry& entry) { return entry.end <= mapping.start; });
  const auto last = std::partition_point(
      first, entries_->end(), [&](const Entry& entry) { return entry.start < mapping.end; });
  const std::span replaced(first, last);
  InheritOrigins(mapping, replaced);

  std::vector<Entry> replacement;
  if (first != last && first->start < mapping.start) {
    replacement.push_back(PartOf(*first, first->start, mapping.start));
  }
  replacement.push_back({mapping.start, mapping.end, mapping.file_offset, mapping.device,
                         mapping.inode, binaries.Intern(mapping.path)});
  if (!mapping.origins.empty()) {
    replacement.back().origins = std::make_shared<std::vector<Mapping>>(std::move(mapping.origins));
  }
  if (first != last && replaced.back().end > mapping.end) {
    replacement.push_back(PartOf(replaced.back(), mapping.end, replaced.back().end));
  }
  size_t bytes = bytes_;
  for (const Entry& entry : replaced) bytes -= BytesOf(entry);
  for (const Entry& entry : replacement) bytes += BytesOf(entry);
  if (bytes > kMaxBytes) return false;
  bytes_ = bytes;
  if (first != last) DropSources(first->start, replaced.back().end);

  const auto position = entries_->erase(first, last) - entries_->begin();
  // Doubling would waste a third of what a thousand processes take.
  if (const size_t size = entries_->size() + replacement.size(); size > entries_->capacity()) {
    entries_->reserve(size + size / 8 + 4);
  }
  entries_->insert(entries_->begin() + position, std::make_move_iterator(replacement.begin()),
                   std::make_move_iterator(replacement.end()));
  return true;
}

size_t CodeMap::Replace(std::vector<Mapping> mappings, BinaryCache& binaries) {
  CodeMap before = std::exchange(*this, {});
  size_t refused = 0;
  for (Mapping& mapping : mappings) {
    const uint64_t start = mapping.start;
    const Entry* known = before.Find(start);
    if (!Add(std::move(mapping), binaries)) {
      ++refused;
    } else if (known != nullptr && IsSameMapping(*known, *Find(start))) {
      Find(start)->binding = known->binding;
    }
  }
  if (!before.sources_) {
    ReleaseFiles();
    return refused;
  }
  for (const auto& source : *before.sources_) {
    const Entry* entry = Find(source.first);
    if (entry != nullptr && entry->binding) sources_->push_back(source);
  }
  return refused;
}

void CodeMap::DropSources(uint64_t start, uint64_t end) {
  if (!sources_) return;
  std::erase_if(*sources_,
                [&](const auto& item) { return item.first >= start && item.first < end; });
}

bool CodeMap::UnbindFailed() {
  bool any = false;
  for (Entry& entry : *entries_) {
    if (!entry.binding || !entry.binding->HasFailed()) continue;
    entry.binding = nullptr;
    any = true;
  }
  return any;
}

CodeMap::Entry* CodeMap::Find(uint64_t address) {
  const auto found = std::ranges::partition_point(
      *entries_, [&](const Entry& entry) { return entry.end <= address; });
  return found != entries_->end() && found->start <= address ? &*found : nullptr;
}

CodeMap::Entry* CodeMap::FindBelow(uint64_t address) {
  const auto above = std::ranges::upper_bound(*entries_, address, {}, &Entry::start);
  return above == entries_->begin() ? nullptr : &*std::prev(above);
}

const CodeRegion& CodeMap::Bind(Entry& entry, const CodeBinder& binder) {
  FileSources opened;
  entry.binding = std::make_shared<CodeBinding>(binder.Bind(entry.ToMapping(), opened));
  if (sources_ && !opened.empty()) {
    DropSources(entry.start, entry.end);
    for (auto& source : opened) sources_->emplace_back(entry.start, std::move(source));
  }
  return entry.binding->region;
}

}  // namespace everflame
