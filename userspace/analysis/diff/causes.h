#pragma once

#include <vector>

#include "userspace/analysis/diff/pair.h"

namespace everflame {

// The changes beyond noise and beyond the common factor, most telling first. One that shows in a
// library or in the kernel is named after the program's function that brought it about, if one did.
std::vector<Diff::Change> FindCauses(const PairedStacks& pair, const NoiseModel& noise,
                                     double common_factor, size_t limit);

}  // namespace everflame
