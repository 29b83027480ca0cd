#pragma once

#include <string>
#include <string_view>

#include "userspace/profile/profile.h"

namespace everflame {

// The compact JSON that web/common/profile.js reads and describes. It is safe inside a script
// element.
std::string EncodeWebProfile(const Profile& profile, std::string_view title);

}  // namespace everflame
