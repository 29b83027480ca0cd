#include "userspace/runtime/jit/code_ranges.h"

#include <algorithm>
#include <optional>
#include <vector>

namespace everflame {
namespace {

// Ranges that samples have hit outrank all that were merely listed.
constexpr uint64_t kWasSampled = uint64_t{1} << 63;

}  // namespace

size_t CodeRanges::BytesOf(const Range& range) {
  constexpr size_t kAllocatorOverhead = 64;
  return sizeof(Map::value_type) + sizeof(NamedCode) + range.code->name.size() + kAllocatorOverhead;
}

void CodeRanges::Insert(uint64_t start, Range range) {
  bytes_ += BytesOf(range);
  by_start_.emplace(start, std::move(range));
}

CodeRanges::Map::iterator CodeRanges::Erase(Map::iterator position) {
  bytes_ -= BytesOf(position->second);
  return by_start_.erase(position);
}

void CodeRanges::Assign(uint64_t start, uint64_t end, std::shared_ptr<const NamedCode> code) {
  auto next = by_start_.lower_bound(start);
  std::optional<Range> tail;  // What remains of an older range that reaches past the new one.
  if (next != by_start_.begin()) {
    Range& before = std::prev(next)->second;
    if (before.end > end) tail = before;
    before.end = std::min(before.end, start);
  }
  for (; next != by_start_.end() && next->first < end; next = Erase(next)) {
    if (next->second.end > end) tail = next->second;
  }
  if (tail) Insert(end, *std::move(tail));
  Insert(start, {end, ++uses_, std::move(code)});
}

void CodeRanges::AssignAll(const CodeRanges& newer) {
  for (const auto& [start, range] : newer.by_start_) Assign(start, range.end, range.code);
}

std::shared_ptr<const NamedCode> CodeRanges::Find(uint64_t address) {
  const auto next = by_start_.upper_bound(address);
  if (next == by_start_.begin()) return nullptr;
  Range& range = std::prev(next)->second;
  if (address >= range.end) return nullptr;
  range.last_use = ++uses_ | kWasSampled;
  return range.code;
}

size_t CodeRanges::DropOldest() {
  if (by_start_.empty()) return 0;
  std::vector<uint64_t> uses;
  uses.reserve(by_start_.size());
  for (const auto& [start, range] : by_start_) uses.push_back(range.last_use);
  const auto threshold = uses.begin() + std::ssize(uses) / 4;
  std::ranges::nth_element(uses, threshold);
  for (auto next = by_start_.begin(); next != by_start_.end();) {
    next = next->second.last_use <= *threshold ? Erase(next) : std::next(next);
  }
  return uses.size() - by_start_.size();
}

}  // namespace everflame
