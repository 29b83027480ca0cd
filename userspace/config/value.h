#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "userspace/base/status.h"

namespace everflame {

// What the user wrote for an option, whether as a flag, in a variable or in YAML.
struct ConfigValue {
  enum class Kind { kNothing, kText, kList, kMap };

  // An error about this value, which begins with where it was written.
  absl::Status Error(std::string_view problem) const;

  Kind kind = Kind::kNothing;
  std::string origin;  // "--window", "EVERFLAME_WINDOW" or "agent.yaml:3".
  std::string key;     // For an item of a map.
  std::string text;
  std::vector<ConfigValue> items;
};

constexpr size_t kMaxConfigBytes = 256 << 10;
constexpr size_t kMaxConfigDepth = 16;
constexpr size_t kMaxConfigValues = 10'000;  // With aliases spelt out.

// Reads one YAML document, with aliases and merge keys resolved. `name` is for errors.
absl::StatusOr<ConfigValue> ParseYaml(const std::string& yaml, const std::string& name);

}  // namespace everflame
