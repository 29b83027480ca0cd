#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/profile/time/stalls.h"

namespace everflame {

// A stall as the timeline route lists it.
struct StallMark {
  double start_unix_seconds = 0;
  double seconds = 0;
  std::string thread;
  std::string process;
  std::string service_name;
  std::optional<int64_t> pid;
  std::string state;
  std::string function;
  std::string selector;
};

using StallMarks = std::vector<StallMark>;

// Those that are selected. Both keep the longest 100, longest first.
StallMarks MarksOf(const std::vector<Stall>& stalls);
void AddMarks(const StallMarks& more, StallMarks& marks);

}  // namespace everflame
