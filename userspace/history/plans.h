#pragma once

#include <absl/functional/function_ref.h>

#include <span>

#include "userspace/history/block.h"

// Which blocks to read, to roll up and to delete. None of this touches a file.
namespace everflame {

using BlockSpan = std::span<const Block>;
using BlockChoice = std::vector<const Block*>;

// Everything below `block`, which is an element of `blocks`.
BlockSpan PartsOf(BlockSpan blocks, const Block& block);

// Blocks that hold, once each, the windows that overlap the range. A roll-up that the range cuts is
// taken if the parts in question are gone. Within the range, `wants_parts` decides.
BlockChoice Cover(BlockSpan blocks, UnixRange range,
                  absl::FunctionRef<bool(const Block&)> wants_parts);

struct ReadingBudget {
  size_t blocks = 0;
  int64_t bytes = 0;
};

// The finest cover within the budget, or else the coarsest. Roll-ups for which `is_fine_enough`
// holds are not opened.
BlockChoice PlanReading(BlockSpan blocks, UnixRange range, ReadingBudget budget,
                        absl::FunctionRef<bool(const Block&)> is_fine_enough);

// Whether the shortest kind of roll-up would hold both. `second` is the next window.
bool RollUpTogether(const Block& first, const Block& second);

// Neighbours that are due to be rolled up, finest first; empty if there are none. No roll-up spans
// a time that was not recorded, so that gaps stay known when the parts are gone.
BlockChoice PlanRollUp(BlockSpan blocks, int64_t now_boot_ns, int64_t retention_ns);

// How long before `now_unix_ns` each block ended, without the long stretches that were not
// recorded: nothing tells those from a clock that was wrong.
std::vector<int64_t> AgesAtStart(BlockSpan blocks, int64_t now_unix_ns);

// What ended before the cutoff, and roll-ups that began before it and can be done without.
BlockChoice PlanExpiry(BlockSpan blocks, int64_t cutoff_boot_ns);

struct HeldWindows {
  std::string Text() const;

  uint64_t count = 0;
  UnixRange time;  // They lie within it.
};

// The windows that some of `these` hold, and none of `others`. Both are in the order of a list.
HeldWindows HeldOnlyBy(BlockSpan these, BlockSpan others);

// The block that will be missed least. There must be one.
const Block& PlanEviction(const BlockChoice& blocks);

}  // namespace everflame
