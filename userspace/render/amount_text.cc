#include "userspace/render/amount_text.h"

#include <fmt/core.h>

#include <cmath>

#include "userspace/analysis/sample_units.h"

namespace everflame {

std::string AmountText(double amount, std::string_view unit) {
  const BaseUnit base = BaseUnitOf(unit);
  amount *= base.factor;
  if (base.name == "nanoseconds") {
    if (amount >= 1e9) return fmt::format("{:.{}f} s", amount / 1e9, amount < 1e12 ? 2 : 0);
    if (amount >= 1e5 || amount == 0) return fmt::format("{:.1f} ms", amount / 1e6);
    return fmt::format("{:.1f} us", amount / 1e3);
  }
  if (base.name == "bytes") {
    if (amount >= 1 << 30) return fmt::format("{:.2f} GiB", amount / (1 << 30));
    if (amount >= 1 << 20) return fmt::format("{:.1f} MiB", amount / (1 << 20));
    return fmt::format("{:.0f} B", amount);
  }
  return fmt::format("{:.{}f}", amount, amount < 100 && amount != std::round(amount) ? 2 : 0);
}

}  // namespace everflame
