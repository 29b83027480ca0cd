#pragma once

#include <string>
#include <vector>

#include "userspace/profile/profile.h"

// pprof has no field for Profile::recorded_ns, so it travels in comments, such as
// "recorded 30000 ms: node=a peer=http://a:7980".
namespace everflame {

// One for each agent that recorded notably more or less than the profile lasts.
std::vector<std::string> RecordedTimeComments(const Profile& profile);

// Moves them out of the comments again.
void TakeRecordedTimeComments(Profile& profile);

}  // namespace everflame
