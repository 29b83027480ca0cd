#pragma once

#include <string>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace everflame {

// Finds what would make WriteOutputs() fail, before any work is done.
absl::Status CheckOutputs(const std::vector<std::string>& paths);

// "-" is standard output.
absl::Status WriteOutput(const std::string& path, std::string_view content);

// Writes the profile to each path, in the format of its extension. One failure does not stop the
// others.
absl::Status WriteOutputs(const Profile& profile, const std::vector<std::string>& paths,
                          std::string_view title);

}  // namespace everflame
