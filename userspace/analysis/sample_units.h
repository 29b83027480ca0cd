#pragma once

#include <string_view>

namespace everflame {

// Other profilers count time and memory in many units.
struct BaseUnit {
  std::string_view name;  // "nanoseconds", "bytes", "count", or the unit that was asked about.
  double factor = 1;
};

BaseUnit BaseUnitOf(std::string_view unit);

// 0 if the unit is not one of time.
double SecondsPerUnit(std::string_view unit);

}  // namespace everflame
