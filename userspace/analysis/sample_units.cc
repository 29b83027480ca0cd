#include "userspace/analysis/sample_units.h"

#include <utility>

namespace everflame {

BaseUnit BaseUnitOf(std::string_view unit) {
  static constexpr std::pair<std::string_view, BaseUnit> kUnits[] = {
      {"ns", {"nanoseconds", 1}},     {"microseconds", {"nanoseconds", 1e3}},
      {"us", {"nanoseconds", 1e3}},   {"milliseconds", {"nanoseconds", 1e6}},
      {"ms", {"nanoseconds", 1e6}},   {"seconds", {"nanoseconds", 1e9}},
      {"kilobytes", {"bytes", 1024}}, {"megabytes", {"bytes", 1 << 20}}};
  for (const auto& [name, base] : kUnits) {
    if (unit == name) return base;
  }
  return {unit};
}

double SecondsPerUnit(std::string_view unit) {
  const BaseUnit base = BaseUnitOf(unit);
  return base.name == "nanoseconds" ? base.factor / 1e9 : 0;
}

}  // namespace everflame
