#pragma once

#include <cstddef>

#include "userspace/profile/profile.h"

namespace everflame {

struct SizeLimit {
  size_t bytes = 0;  // As HeldBytes() counts them.
  size_t label_sets = 0;
};

// Gives up detail until the profile fits: first all labels of high cardinality, and then whatever
// is lightest. The total of each type stays, also by the labels that are never folded, such as
// `state`. The longest waits and their culprits stay whole, in up to a quarter of the room. The
// header is not carried over.
Profile Downsample(Profile profile, SizeLimit limit);

}  // namespace everflame
