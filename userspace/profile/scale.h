#pragma once

#include <algorithm>
#include <cstdint>

namespace everflame {

// (value * part + rounding) / whole, without overflow.
inline int64_t Scale(int64_t value, int64_t part, int64_t whole, int64_t rounding = 0) {
  const __int128_t scaled = (static_cast<__int128_t>(value) * part + rounding) / whole;
  return static_cast<int64_t>(std::clamp<__int128_t>(scaled, INT64_MIN, INT64_MAX));
}

}  // namespace everflame
