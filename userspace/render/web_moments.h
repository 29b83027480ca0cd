#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "userspace/profile/profile.h"

namespace everflame {

// Beyond one for each sample. They take about 2 MB of a page.
constexpr size_t kMaxWebMoments = 300'000;

// Whether the page gets only some of the profile's moments, which stand for the rest.
bool HasTooManyMoments(const Profile& profile);

// The table that web/common/profile.js describes; empty unless the profile has all its moments.
// `samples` are the profile's, in the order in which the page has them.
std::string PackMoments(const Profile& profile, std::span<const Profile::Sample* const> samples);

}  // namespace everflame
