#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

// A profile's values are whole numbers, so counts with fractions are held in a smaller unit.
namespace everflame {

struct FractionUnit {
  std::string_view name;
  int64_t per_count;
};

inline constexpr std::array<FractionUnit, 4> kFractionUnits = {{{"count", 1},
                                                                {"thousandths", 1000},
                                                                {"millionths", 1'000'000},
                                                                {"billionths", 1'000'000'000}}};

// "count" for any other unit.
FractionUnit FractionUnitOf(std::string_view unit);

// Gives each type that unit, which must not be coarser than the one that it has.
absl::Status ScaleToUnit(Profile& profile, FractionUnit unit);

}  // namespace everflame
