#pragma once

#include "userspace/profile/health.h"

namespace everflame {

// For whatever reason.
inline uint64_t LostSamples(const Health& health) {
  uint64_t sum = 0;
  for (const auto& [reason, count] : health.lost) sum += count;
  return sum;
}

}  // namespace everflame
