#pragma once

#include "userspace/history/plans.h"
#include "userspace/profile/profile.h"

// What a part of a block's time holds, taking the block's work as spread evenly.
namespace everflame {

// The part of the block's time that lies in the range, which it overlaps.
UnixRange Within(UnixRange range, const Block& block);

// The shares of neighbouring parts add up to exactly that of both. Each `row` rounds at moments of
// its own, or else every count of 1 would fall into the last part.
int64_t ShareOf(int64_t value, const Block& block, UnixRange part, size_t row = 0);

// Reduces a block's profile to that share of each sample, and of the duration. Levels stay, and
// so do the moments that overlap the part.
void Prorate(Profile& profile, const Block& block, UnixRange part);

}  // namespace everflame
