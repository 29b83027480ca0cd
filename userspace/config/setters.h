#pragma once

#include <map>

#include "userspace/config/agent_flags.h"
#include "userspace/config/value.h"

// Each of these checks what was written for an option, and stores it.
namespace everflame {

absl::Status SetText(const ConfigValue& value, std::string& out);
absl::Status SetSwitch(const ConfigValue& value, bool& out);
absl::Status SetNumber(const ConfigValue& value, int& out);
absl::Status SetDuration(const ConfigValue& value, int64_t& out_ns);
absl::Status SetSize(const ConfigValue& value, int64_t& out_bytes);
// Commas separate words too.
absl::Status SetWords(const ConfigValue& value, std::vector<std::string>& out);
absl::Status SetSelectors(const ConfigValue& value, std::vector<std::string>& out);
// From a map, or a list of NAME=VALUE.
absl::Status SetLabels(const ConfigValue& value, std::vector<std::string>& out);
// From a map, or a list of "NAME: VALUE" or NAME=VALUE.
absl::Status SetHeaders(const ConfigValue& value, std::map<std::string, std::string>& out);
// From a URL, a map of a store's settings, or a list of either.
absl::Status SetStores(const ConfigValue& value, std::vector<StoreOptions>& out);

}  // namespace everflame
