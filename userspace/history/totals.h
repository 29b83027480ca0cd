#pragma once

#include "userspace/profile/profile.h"

namespace everflame {

// A window's sums by label set, with only what tells its stalls besides: the function of each wait
// that matters, and the stacks of the longest.
Profile TotalsOf(const Profile& window);

}  // namespace everflame
