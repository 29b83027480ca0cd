#pragma once

#include "userspace/base/status.h"
#include "userspace/history/piece.h"
#include "userspace/profile/profile.h"

namespace everflame {

// A piece has the profile itself, and its totals by label set, which are far quicker to read.
enum class PieceSection { kStacks, kTotals };

// A pprof file of two gzip members. The first holds the totals, in a field that pprof skips.
std::string EncodePiece(const Profile& stacks, const Profile& totals);

// DataLoss if the piece is damaged.
absl::StatusOr<Profile> ReadPiece(const Piece& piece, PieceSection section);

}  // namespace everflame
