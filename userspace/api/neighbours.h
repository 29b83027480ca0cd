#pragma once

#include <mutex>

#include "userspace/analysis/report/report.h"
#include "userspace/api/profile_source.h"

namespace everflame {

// A query for some processes leaves out their neighbours. So where `report` has a `runqueue`
// finding, this asks again for its whole node, and puts that finding in its place. It takes
// `rendering` for each node's report.
void AddNeighbours(ProfileQuery query, ProfileSource& source, std::mutex& rendering,
                   Report& report);

}  // namespace everflame
