#include "userspace/analysis/sample_units.h"

#include <utility>

#include "userspace/profile/fractions.h"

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
  const FractionUnit fraction = FractionUnitOf(unit);
  if (fraction.per_count > 1) return {"count", 1 / static_cast<double>(fraction.per_count)};
  return {unit};
}

double SecondsPerUnit(std::string_view unit) {
  const BaseUnit base = BaseUnitOf(unit);
  return base.name == "nanoseconds" ? base.factor / 1e9 : 0;
}

}  // namespace everflame
