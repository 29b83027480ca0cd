#pragma once

#include <vector>

#include "userspace/analysis/report/report.h"
#include "userspace/analysis/report/threads.h"

// What a report could not see, and how far to trust what it saw.
namespace everflame::reporting {

// Why the profile holds only a part of its threads' time, if it does. No thread can be analysed
// then.
std::optional<BlindSpot> FindEarlierSelection(const Profile& profile, const Columns& columns,
                                              const std::vector<ProcessDigest>& processes);

// Adds to `trust`, whose `truncated_share` is known. `selected` is by label set.
void WeighTrust(const Profile& profile, const std::vector<bool>& selected, const Columns& columns,
                const StackReader& stacks, const std::vector<ProcessDigest>& processes,
                Trust& trust);

}  // namespace everflame::reporting
