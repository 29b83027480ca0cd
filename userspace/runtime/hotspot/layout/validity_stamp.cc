#include "userspace/runtime/hotspot/layout/validity_stamp.h"

#include "userspace/base/clock.h"

namespace everflame::hotspot {

void StampCheck::UseIfOlder(ValidityStamp& stamp, int64_t time_ns) {
  if (stamp.broken) return NoteBroken(stamp);
  if (stamp.checked_ns >= time_ns) return;
  pending_.emplace_back(&stamp, std::exchange(stamp.checked_ns, std::max(now_ns_, sample_ns_)));
}

void StampCheck::UseUnlessQuiet(ValidityStamp& stamp) {
  // A stale slot of a stack can lead to what is dead but not yet overwritten.
  constexpr int64_t kLongestTrustNs = 10 * kSecond;
  if (stamp.held_for_ns > std::max(quiet_since_ns_, sample_ns_ - kLongestTrustNs)) {
    stamp.checked_ns = std::max(stamp.checked_ns, sample_ns_);
  }
  Use(stamp);
}

void StampCheck::NoteBroken(const ValidityStamp& broken) {
  validity_ = std::max(validity_, IsStale(broken) ? Validity::kStale : Validity::kUndecidable);
}

Validity StampCheck::Finish(const ProcessMemory& memory) {
  // What was last seen longer ago than this was almost surely replaced before the sample.
  constexpr int64_t kInUseNs = 300 * kMillisecond;
  constexpr uint64_t kLargestGap = 384;
  if (pending_.empty()) return validity_;
  ranges_.clear();
  positions_.clear();
  size_t total = 0;
  for (const auto& [stamp, checked_ns] : pending_) {
    for (const ValidityStamp::Value& value : stamp->values) {
      uint64_t gap = ranges_.empty() ? kLargestGap + 1
                                     : value.address - ranges_.back().address - ranges_.back().size;
      if (gap > kLargestGap) {
        ranges_.push_back({.address = value.address});
        gap = 0;
      }
      ranges_.back().size += gap + value.size;
      positions_.push_back(total + gap);
      total += gap + value.size;
    }
  }
  bytes_.resize(total);
  const std::optional<size_t> readable = memory.ReadRanges(ranges_, bytes_);
  if (!readable) return validity_;

  auto position = positions_.begin();
  bool faulted = false;
  for (const auto& [stamp, checked_ns] : pending_) {
    // The read stopped at an earlier stamp's memory, and says nothing about this one's.
    if (faulted) {
      stamp->checked_ns = checked_ns;
      continue;
    }
    stamp->held_for_ns = sample_ns_;
    for (const ValidityStamp::Value& value : stamp->values) {
      const size_t at = *position++;
      faulted = faulted || at + value.size > *readable;
      if (faulted || std::memcmp(bytes_.data() + at, &value.expected, value.size) != 0) {
        stamp->broken = true;
        if (sample_ns_ - checked_ns < kInUseNs) stamp->undecidable_until_ns = now_ns_;
        NoteBroken(*stamp);
      }
    }
  }
  return validity_;
}

}  // namespace everflame::hotspot
