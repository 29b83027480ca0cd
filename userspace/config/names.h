#pragma once

#include <optional>

#include "userspace/config/value.h"

namespace everflame {

// In lower case, and with dashes for underscores.
std::string CanonicalKey(std::string_view key);

// The one of the canonical names in `known` that `name` is most likely a slip for, if any is close.
std::optional<std::string> NearestName(std::string_view name,
                                       const std::vector<std::string>& known);

// Fails unless each key of `map` is one of `known`, and no two are spellings of the same.
absl::Status CheckKeys(const ConfigValue& map, const std::vector<std::string>& known);

}  // namespace everflame
