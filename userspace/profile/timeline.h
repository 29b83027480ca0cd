#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"

namespace everflame {

// Totals over time, without stacks.
struct Timeline {
  using Labels = std::map<std::string, std::string>;  // Numeric labels are in decimal.
  // By the Unix time at which each step ends, with a value for each of `types`. Empty steps are
  // absent.
  using Points = std::map<int64_t, Profile::Values>;

  // Where that type is among the values. A new one is zero in the points added so far.
  size_t FindOrAddType(const Profile::ValueType& type);
  // Sums point by point, and matches types by name.
  void Add(const Timeline& other);

  std::vector<Profile::ValueType> types;
  std::map<Labels, Points> series;
};

}  // namespace everflame
