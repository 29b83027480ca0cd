#pragma once

#include "userspace/profile/profile.h"

// A difference of two profiles, as `pprof -base` and `-diff_base` write it, has negative values.
namespace everflame {

bool HasNegativeValues(const Profile& profile);

// What a flame graph or a table can show of it: for each call path and set of labels, the net value
// if that is positive. Its first comment gives the totals of both signs.
Profile IncreasesOf(Profile difference);

}  // namespace everflame
