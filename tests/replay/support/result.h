#pragma once

#include <map>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"

namespace everflame::replay {

// All that the collector made of a case.
struct Result {
  using Labels = std::map<std::string, std::string>;
  using Readings = std::map<std::string, std::vector<int64_t>>;  // Of all batches, by metric.

  Profile profile;
  std::map<Labels, Readings> usage;
  std::map<std::string, uint64_t> losses;  // What the collector says it lost or discarded.
  std::vector<std::string> misses;         // The reads that the case could not answer.
};

// All but the misses, as text that does not depend on the order of the profile's tables. Stacks
// form a tree: a line has a frame's depth and the frame, and one that begins with "=" has a sample.
std::string Describe(const Result& result);

}  // namespace everflame::replay
