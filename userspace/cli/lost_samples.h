#pragma once

#include "userspace/telemetry/session_stats.h"

namespace everflame {

// For whatever reason.
inline uint64_t LostSamples(const SessionStats& stats) {
  uint64_t sum = 0;
  for (const auto& [reason, count] : stats.lost) sum += count;
  return sum;
}

}  // namespace everflame
