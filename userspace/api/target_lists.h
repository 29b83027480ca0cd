#pragma once

#include <string>

#include "userspace/api/profile_source.h"

namespace everflame {

// The bodies of /api/v1/targets and /api/v1/threads, busiest first. `totals` has every label.
std::string TargetsToJson(const TimelineResult& totals);
std::string ThreadsToJson(const TimelineResult& totals);

}  // namespace everflame
