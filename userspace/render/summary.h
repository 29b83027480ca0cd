#pragma once

#include <string>

#include "userspace/profile/profile.h"

namespace everflame {

// A few lines for a terminal: time by state, the hottest functions, and how many stacks were cut.
std::string RenderSummary(const Profile& profile);

}  // namespace everflame
