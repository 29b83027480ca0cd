#include "userspace/runtime/hotspot/witness.h"

#include "userspace/base/clock.h"

namespace everflame::hotspot {

void WitnessCheck::UseIfOlder(Witness& witness, int64_t time_ns) {
  if (witness.broken) return Judge(witness);
  if (witness.checked_ns >= time_ns) return;
  pending_.emplace_back(&witness, std::exchange(witness.checked_ns, std::max(now_ns_, sample_ns_)));
}

void WitnessCheck::UseUnlessQuiet(Witness& witness) {
  // A stale slot of a stack can lead to what is dead but not yet overwritten.
  constexpr int64_t kLongestTrustNs = 10 * kSecond;
  if (witness.held_for_ns > std::max(quiet_since_ns_, sample_ns_ - kLongestTrustNs)) {
    witness.checked_ns = std::max(witness.checked_ns, sample_ns_);
  }
  Use(witness);
}

void WitnessCheck::Judge(const Witness& broken) {
  verdict_ = std::max(verdict_, IsStale(broken) ? Verdict::kStale : Verdict::kUndecidable);
}

Verdict WitnessCheck::Finish(const ProcessMemory& memory) {
  // What was last seen longer ago than this was almost surely replaced before the sample.
  constexpr int64_t kInUseNs = 300 * kMillisecond;
  constexpr uint64_t kLargestGap = 384;
  if (pending_.empty()) return verdict_;
  ranges_.clear();
  positions_.clear();
  size_t total = 0;
  for (const auto& [witness, checked_ns] : pending_) {
    for (const Witness::Value& value : witness->values) {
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
  if (!readable) return verdict_;

  auto position = positions_.begin();
  bool faulted = false;
  for (const auto& [witness, checked_ns] : pending_) {
    // The read stopped at an earlier witness's memory, and says nothing about this one's.
    if (faulted) {
      witness->checked_ns = checked_ns;
      continue;
    }
    witness->held_for_ns = sample_ns_;
    for (const Witness::Value& value : witness->values) {
      const size_t at = *position++;
      faulted = faulted || at + value.size > *readable;
      if (faulted || std::memcmp(bytes_.data() + at, &value.expected, value.size) != 0) {
        witness->broken = true;
        if (sample_ns_ - checked_ns < kInUseNs) witness->undecidable_until_ns = now_ns_;
        Judge(*witness);
      }
    }
  }
  return verdict_;
}

}  // namespace everflame::hotspot
