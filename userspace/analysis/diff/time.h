#pragma once

#include <array>
#include <string>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace everflame {

// How to weigh one side of a comparison, so that it stands for `duration_ns` on every agent.
struct TimeWeights {
  int64_t duration_ns = 0;
  double largest = 1;
  std::vector<double> by_label_set;  // As parts of `largest`; 0 for an agent that is left out.
};

// Takes out of a comparison whatever comes only from time that was not recorded. `asked_ns` holds
// the length of the range that each side stands for, or 0 if that is simply its duration.
absl::StatusOr<std::array<TimeWeights, 2>> EvenOutTime(std::array<const Profile*, 2> sides,
                                                       std::array<int64_t, 2> asked_ns,
                                                       std::vector<std::string>& notes);

}  // namespace everflame
