#pragma once

#include <string>
#include <string_view>

#include "userspace/profile/profile.h"

namespace everflame {

// An interactive flame graph in one page that makes no requests, so that it can be mailed.
std::string RenderHtml(const Profile& profile, std::string_view title);

}  // namespace everflame
