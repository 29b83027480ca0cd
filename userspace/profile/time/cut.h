#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace everflame {

// A part of a recording, as offsets from its start.
struct Cut {
  // Each text is a duration, or empty. Errors call them `prefix` + "from" and `prefix` + "to".
  static absl::StatusOr<Cut> Parse(std::string_view from, std::string_view to,
                                   std::string_view prefix = "--");
  bool is_whole() const { return !from_ns && !to_ns; }

  std::optional<int64_t> from_ns;
  std::optional<int64_t> to_ns;
};

// Fails, with the way to get one that does, unless the profile says when each sample happened.
absl::Status CheckHasAllMoments(const Profile& profile);

// What happened in that part. A wait that crosses an end is clipped, and levels stay as they are.
// The values of neighbouring parts add up to exactly those of both.
absl::StatusOr<Profile> ApplyCut(const Profile& profile, const Cut& cut);

}  // namespace everflame
