#include "userspace/runtime/hotspot/witness.h"

namespace everflame::hotspot {

bool WitnessCheck::Finish(const ProcessMemory& memory) {
  constexpr uint64_t kLargestGap = 384;
  if (pending_.empty()) return true;
  ranges_.clear();
  positions_.clear();
  size_t total = 0;
  for (const Witness* witness : pending_) {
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
  if (!readable) return true;

  bool all_hold = true;
  auto position = positions_.begin();
  for (Witness* witness : pending_) {
    for (const Witness::Value& value : witness->values) {
      const size_t at = *position++;
      if (at + value.size > *readable ||
          std::memcmp(bytes_.data() + at, &value.expected, value.size) != 0) {
        witness->broken = true;
        all_hold = false;
      }
    }
  }
  return all_hold;
}

}  // namespace everflame::hotspot
