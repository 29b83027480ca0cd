#include "userspace/config/names.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "userspace/base/text.h"

namespace everflame {
namespace {

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string CanonicalKey(std::string_view key) {
  std::string canonical = absl::AsciiStrToLower(AbslView(key));
  std::ranges::replace(canonical, '_', '-');
  return canonical;
}

std::optional<std::string> NearestName(std::string_view name,
                                       const std::vector<std::string>& known) {
  constexpr size_t kLongestName = 64;
  const std::string written = CanonicalKey(name.substr(0, kLongestName));
  const auto distance = [&](const std::string& candidate) {
    // Such as "token" for "token-file", or "listen-address" for "listen".
    const bool is_part = written.size() >= 3 && (candidate.find(written) != std::string::npos ||
                                                 written.starts_with(candidate));
    const size_t edits = EditDistance(written, candidate);
    return std::pair(is_part ? std::min<size_t>(edits, 2) : edits, edits);
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (distance(*nearest).first > std::max<size_t>(2, written.size() / 3)) return std::nullopt;
  return *nearest;
}

absl::Status CheckKeys(const ConfigValue& map, const std::vector<std::string>& known) {
  std::map<std::string, std::string> origins;
  for (const ConfigValue& item : map.items) {
    const std::string key = CanonicalKey(item.key);
    if (std::ranges::count(known, key) == 0) {
      std::optional<std::string> nearest = NearestName(key, known);
      if (!nearest) return item.Error("unknown key; docs/configuration.md lists the keys");
      if (item.key.find('-') == std::string::npos) std::ranges::replace(*nearest, '-', '_');
      return item.Error(fmt::format("unknown key; did you mean '{}'?", *nearest));
    }
    if (const auto [first, is_new] = origins.emplace(key, item.origin); !is_new) {
      return item.Error(fmt::format("set already, at {}; keep one", first->second));
    }
  }
  return absl::OkStatus();
}

}  // namespace everflame
