#pragma once

#include <cstddef>

#include "userspace/profile/profile.h"

namespace everflame {

struct SizeLimit {
  size_t bytes = 0;  // As HeldBytes() counts them.
  size_t label_sets = 0;
};

constexpr const char* kPrunedFrame = "[pruned]";
constexpr const char* kDownsampledComment =
    "Condensed to bound its size; totals are exact. Addresses and line numbers are gone, light "
    "stacks may end in [pruned], and light threads, processes and services may be pooled under "
    "names with * or [other]. A shorter range has more detail.";

// Gives up detail, the lightest first, until the profile fits. The total of each type stays, also
// by `state`, `idle` and `activity`. Only the samples and their types are carried over.
Profile Downsample(Profile profile, SizeLimit limit);

}  // namespace everflame
