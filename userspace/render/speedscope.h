#pragma once

#include <string>
#include <string_view>

#include "userspace/base/text_parts.h"
#include "userspace/profile/profile.h"

namespace everflame {

// The default type in speedscope's file format: a profile for each thread, the heaviest first.
std::string RenderSpeedscope(const Profile& profile, std::string_view title);
TextParts SpeedscopeParts(const Profile& profile, std::string_view title);

}  // namespace everflame
