#pragma once

#include "userspace/history/plans.h"
#include "userspace/profile/profile.h"

// What a part of a piece's time holds, taking the piece's work as spread evenly.
namespace everflame {

// The part of the piece's time that lies in the range, which it overlaps.
UnixRange Within(UnixRange range, const Piece& piece);

// The shares of neighbouring parts add up to exactly that of both. Each `row` rounds at moments of
// its own, or else every count of 1 would fall into the last part.
int64_t ShareOf(int64_t value, const Piece& piece, UnixRange part, size_t row = 0);

// Reduces a piece's profile to that share of each sample, and of the duration.
void Prorate(Profile& profile, const Piece& piece, UnixRange part);

}  // namespace everflame
