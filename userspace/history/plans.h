#pragma once

#include <absl/functional/function_ref.h>

#include <span>

#include "userspace/history/piece.h"

// Which pieces to read, to roll up and to delete. None of this touches a file.
namespace everflame {

using PieceSpan = std::span<const Piece>;
using PieceChoice = std::vector<const Piece*>;

// Everything below `piece`, which is an element of `pieces`.
PieceSpan PartsOf(PieceSpan pieces, const Piece& piece);

// Pieces that hold, once each, the windows that overlap the range. A roll-up that the range cuts is
// taken if the parts in question are gone. Within the range, `wants_parts` decides.
PieceChoice Cover(PieceSpan pieces, UnixRange range,
                  absl::FunctionRef<bool(const Piece&)> wants_parts);

struct ReadingBudget {
  size_t pieces = 0;
  int64_t bytes = 0;
};

// The finest cover within the budget, or else the coarsest. Roll-ups for which `is_fine_enough`
// holds are not opened.
PieceChoice PlanReading(PieceSpan pieces, UnixRange range, ReadingBudget budget,
                        absl::FunctionRef<bool(const Piece&)> is_fine_enough);

// Whether the shortest kind of roll-up would hold both. `second` is the next window.
bool RollUpTogether(const Piece& first, const Piece& second);

// Neighbours that are due to be rolled up, finest first; empty if there are none. No roll-up spans
// a time that was not recorded, so that gaps stay known when the parts are gone.
PieceChoice PlanRollUp(PieceSpan pieces, int64_t now_boot_ns, int64_t retention_ns);

// How long before `now_unix_ns` each piece ended, without the long stretches that were not
// recorded: nothing tells those from a clock that was wrong.
std::vector<int64_t> AgesAtStart(PieceSpan pieces, int64_t now_unix_ns);

// What ended before the cutoff, and roll-ups that began before it and can be done without.
PieceChoice PlanExpiry(PieceSpan pieces, int64_t cutoff_boot_ns);

struct HeldWindows {
  std::string Text() const;

  uint64_t count = 0;
  UnixRange time;  // They lie within it.
};

// The windows that some of `these` hold, and none of `others`. Both are in the order of a list.
HeldWindows HeldOnlyBy(PieceSpan these, PieceSpan others);

// The piece that will be missed least. There must be one.
const Piece& PlanEviction(const PieceChoice& pieces);

}  // namespace everflame
