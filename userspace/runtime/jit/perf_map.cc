#include "userspace/runtime/jit/perf_map.h"

#include <algorithm>
#include <optional>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

constexpr uint64_t kPollsUntilSettled = 2;
constexpr size_t kMaxUpdates = 8;

void SkipBlanks(std::string_view& text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
}

std::optional<uint64_t> TakeHexField(std::string_view& line) {
  std::string_view word = TakeWord(line);
  if (word.starts_with("0x") || word.starts_with("0X")) word.remove_prefix(2);
  return ParseInteger<uint64_t>(word, 16);
}

}  // namespace

PerfMap::PerfMap(std::shared_ptr<const RootDirectory> root, std::string path, PerfMapLimits limits,
                 std::shared_ptr<DescriptorCache> descriptors)
    : file_(std::move(root), std::move(path), limits.not_before_unix_ns, std::move(descriptors)),
      limits_(limits),
      updates_(1) {}

void PerfMap::Poll() {
  ++polls_;
  while (updates_.size() > 1 && updates_[1].poll + kPollsUntilSettled <= polls_) {
    SettleOldestUpdate();
  }
  Read(limits_.max_bytes_per_poll);
}

void PerfMap::SettleOldestUpdate() {
  CodeRanges& settled = updates_[0].ranges;
  if (updates_[1].replaces_all) {
    settled = std::move(updates_[1].ranges);
  } else {
    settled.AssignAll(updates_[1].ranges);
  }
  updates_.erase(updates_.begin() + 1);
}

void PerfMap::Read(uint64_t max_bytes) {
  const bool continues = file_.has_unread_bytes();
  const FollowedFile::Change change = file_.Check();
  if (change == FollowedFile::Change::kNone) return;
  const bool rewritten = change == FollowedFile::Change::kRewritten;
  if (rewritten || !continues) {
    if (updates_.size() == kMaxUpdates) SettleOldestUpdate();
    updates_.push_back({.replaces_all = rewritten});
  }
  updates_.back().poll = polls_;
  updates_.back().written_unix_ns = std::min(file_.modified_unix_ns(), UnixNs());
  file_.ReadLines(max_bytes, [this](std::string_view line) { AddLine(line); });
}

void PerfMap::AddLine(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.empty()) return;
  const std::optional<uint64_t> start = TakeHexField(line);
  const std::optional<uint64_t> size = TakeHexField(line);
  SkipBlanks(line);
  if (!start || !size || *size > UINT64_MAX - *start || line.empty()) {
    ++bad_lines_;
    return;
  }
  if (*size == 0) return;
  updates_.back().ranges.Assign(*start, *start + *size,
                                std::make_shared<NamedCode>(names::kJitMapping, std::string(line)));
  ShrinkTo(limits_.max_memory_bytes);
}

void PerfMap::ShrinkTo(size_t max_bytes) {
  // Older updates go first: dropping a line must not uncover one that it had overruled.
  for (Update& update : updates_) {
    while (update.ranges.bytes() > 0 && MemoryBytes() > max_bytes) {
      dropped_entries_ += update.ranges.DropOldest();
    }
  }
}

std::shared_ptr<const NamedCode> PerfMap::Find(uint64_t address, int64_t sample_unix_ns) {
  // A window closes with many such lookups, and a backlog must not be paid for by each of them.
  if (sample_unix_ns == kLatest && backlog_poll_ != polls_) {
    Read(limits_.max_bytes_per_full_read);
    if (file_.has_unread_bytes()) backlog_poll_ = polls_;
  }
  if (file_.has_unread_bytes()) return nullptr;

  size_t current = updates_.size() - 1;
  while (current > 0 && updates_[current].written_unix_ns > sample_unix_ns) --current;
  for (size_t i = current + 1; i-- > 0;) {
    if (auto code = updates_[i].ranges.Find(address)) return code;
    if (updates_[i].replaces_all) break;
  }
  for (size_t i = current + 1; i < updates_.size(); ++i) {
    if (auto code = updates_[i].ranges.Find(address)) return code;
  }
  return nullptr;
}

size_t PerfMap::MemoryBytes() const {
  size_t bytes = 0;
  for (const Update& update : updates_) bytes += update.ranges.bytes();
  return bytes;
}

}  // namespace everflame
