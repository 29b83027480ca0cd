#pragma once

#include "userspace/profile/load.h"

namespace everflame {

// A file that a command was given. A damaged one is a failure, not wrong usage.
inline absl::StatusOr<Profile> LoadInput(const std::string& path) {
  absl::StatusOr<Profile> profile = LoadProfile(path);
  if (profile.ok()) return profile;
  return Failure("{}", Message(profile.status()));
}

}  // namespace everflame
