#pragma once

#include "userspace/profile/profile.h"

namespace everflame {

// Call this once the waits have the label `idle`. Each sample of `wakeup` gets that of its wait.
// Those of `culprit` go if the wait is idle, unless its thread kept others waiting meanwhile.
void FollowIdleWaits(Profile& profile);

}  // namespace everflame
