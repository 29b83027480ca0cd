#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "userspace/base/text_parts.h"
#include "userspace/profile/profile.h"

namespace everflame {

// The default type as sorted lines of "root;caller;leaf value". Nanoseconds are written as whole
// microseconds.
std::string EncodeFolded(const Profile& profile);
TextParts FoldedParts(const Profile& profile);

// The values become the type "samples", in the unit "count".
absl::StatusOr<Profile> DecodeFolded(std::string_view text);

}  // namespace everflame
