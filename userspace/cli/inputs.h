#pragma once

#include <string>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

// The files that a command was given. What is odd about one is logged, and a damaged one is a
// failure, not wrong usage.
namespace everflame {

// --from and --to, as the user wrote them.
struct CutFlags {
  std::string from;
  std::string to;
};

// To be analysed, so without negative values.
absl::StatusOr<Profile> LoadInput(const std::string& path, const CutFlags& flags);

// Their sum, with its signs. The cut counts from the earliest start.
absl::StatusOr<Profile> LoadMergedInputs(const std::vector<std::string>& paths,
                                         const CutFlags& flags);

}  // namespace everflame
