#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "userspace/base/text_parts.h"
#include "userspace/profile/profile.h"

namespace everflame {

// The default type as sorted lines of "root;caller;leaf value". Nanoseconds are written as whole
// microseconds, and the units of fractions.h as decimals.
std::string EncodeFolded(const Profile& profile);
TextParts FoldedParts(const Profile& profile);

// The values become the type "samples", or "before" and "after" if each line has two. Their unit is
// the coarsest of fractions.h that holds them. The comments say what a user should know about the
// reading, such as which lines were skipped.
absl::StatusOr<Profile> DecodeFolded(std::string_view text);

// Whether it has only such values, which may be samples, microseconds, bytes or anything else.
bool HasOnlyFoldedCounts(const Profile& profile);

}  // namespace everflame
