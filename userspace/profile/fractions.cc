#include "userspace/profile/fractions.h"

#include <algorithm>

namespace everflame {

FractionUnit FractionUnitOf(std::string_view unit) {
  const auto* found = std::ranges::find(kFractionUnits, unit, &FractionUnit::name);
  return found != kFractionUnits.end() ? *found : kFractionUnits[0];
}

absl::Status ScaleToUnit(Profile& profile, FractionUnit unit) {
  for (size_t type = 0; type < profile.types.size(); ++type) {
    const int64_t factor = unit.per_count / FractionUnitOf(profile.types[type].unit).per_count;
    profile.types[type].unit = unit.name;
    for (Profile::Sample& sample : profile.samples) {
      if (!__builtin_mul_overflow(sample.values[type], factor, &sample.values[type])) continue;
      return InvalidInput("the counts are too large to be added to {}; round those", unit.name);
    }
  }
  return absl::OkStatus();
}

}  // namespace everflame
