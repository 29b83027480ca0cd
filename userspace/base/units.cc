#include "userspace/base/units.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "userspace/base/text.h"

namespace everflame {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr Unit kDurationUnits[] = {{"", 1e9},  {"ns", 1},   {"us", 1e3},   {"ms", 1e6},
                                   {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
constexpr Unit kSizeUnits[] = {{"", 1},         {"B", 1},       {"kB", 1e3},     {"KB", 1e3},
                               {"MB", 1e6},     {"GB", 1e9},    {"TB", 1e12},    {"Ki", 0x1p10},
                               {"KiB", 0x1p10}, {"Mi", 0x1p20}, {"MiB", 0x1p20}, {"Gi", 0x1p30},
                               {"GiB", 0x1p30}, {"Ti", 0x1p40}, {"TiB", 0x1p40}};

// Sums terms such as "1.5m". Only a lone number may go without a unit.
std::optional<int64_t> ParseQuantity(std::string_view text, std::span<const Unit> units) {
  constexpr std::string_view kDigits = "0123456789.";
  constexpr double kLargest = 0x1p61;  // Leaves room to add it to a time.
  double sum = 0;
  bool first = true;
  do {
    const std::string_view number = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(number.size());
    const std::string_view name = text.substr(0, text.find_first_of(kDigits));
    text.remove_prefix(name.size());

    double value = 0;
    const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value);
    const auto unit = std::ranges::find(units, Trim(name), &Unit::name);
    if (error != std::errc() || end != number.data() + number.size() || unit == units.end() ||
        (unit->name.empty() && !(first && text.empty()))) {
      return std::nullopt;
    }
    sum += value * unit->factor;
    first = false;
  } while (!text.empty());
  return sum <= kLargest ? std::optional<int64_t>(std::llround(sum)) : std::nullopt;
}

}  // namespace

absl::StatusOr<int64_t> ParseDuration(std::string_view text) {
  if (const auto ns = ParseQuantity(Trim(text), kDurationUnits)) return *ns;
  return InvalidInput("'{}' is not a duration; write it like 500ms, 30s, 5m, 24h or 7d",
                      ToPrintable(text.substr(0, 64)));
}

absl::StatusOr<int64_t> ParseSize(std::string_view text) {
  if (const auto bytes = ParseQuantity(Trim(text), kSizeUnits)) return *bytes;
  return InvalidInput("'{}' is not a size; write it like 512MiB or 2GB",
                      ToPrintable(text.substr(0, 64)));
}

}  // namespace everflame
