#pragma once

#include "userspace/base/status.h"
#include "userspace/history/block.h"
#include "userspace/profile/profile.h"

namespace everflame {

// A block has the profile itself, and its totals by label set, which are far quicker to read.
enum class BlockSection { kStacks, kTotals };

// A pprof file of two gzip members. The first holds the totals, in a field that pprof skips.
std::string EncodeBlock(const Profile& stacks, const Profile& totals);

// DataLoss if the block is damaged.
absl::StatusOr<Profile> ReadBlock(const Block& block, BlockSection section);

}  // namespace everflame
