#pragma once

#include <span>
#include <string>

#include "userspace/profile/profile.h"

namespace everflame {

// Only that type, and only the stacks that begin with the functions of `call_site`, root first.
Profile SelectStacks(const Profile& profile, size_t type, std::span<const std::string> call_site);

// The stacks of two profiles of one type each. The left's values come first.
Profile SideBySide(const Profile& left, const Profile& right);

}  // namespace everflame
