#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"

namespace everflame {

// A flame graph as Grafana takes it. Each level lists its boxes from left to right, four numbers
// each: the gap since the level's previous box, total, self, and an index into `names`.
struct FlameLevels {
  std::vector<std::string> names;  // The root's is first.
  std::vector<std::vector<int64_t>> levels;
  int64_t total = 0;
  int64_t max_self = 0;
};

// Keeps the widest boxes, and folds the other callees of each into one called "other". With those
// and the root there are at most `max_nodes` boxes, or two. Empty if no sample has a value.
FlameLevels LayOutFlameGraph(const Profile& profile, size_t type, size_t max_nodes);

// The same for a profile of two types, left and right. Each box has gap, total and self for the
// left, then for the right, and then its name. `total` is that of both. It always has a root.
FlameLevels LayOutFlameGraphDiff(const Profile& sides, size_t max_nodes);

}  // namespace everflame
