#pragma once

#include <string>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

// The files that a command was given. What is odd about one is logged, and a damaged one is a
// failure, not wrong usage.
namespace everflame {

// To be analysed, so without negative values.
absl::StatusOr<Profile> LoadInput(const std::string& path);

// Their sum, with its signs.
absl::StatusOr<Profile> LoadMergedInputs(const std::vector<std::string>& paths);

}  // namespace everflame
