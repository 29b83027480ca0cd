#pragma once

#include <string>
#include <vector>

#include "userspace/profile/profile.h"

// pprof has no fields for some of a profile's header, so these travel in comments:
//
//   samples lost (ring_full): 12                        and the other omissions
//   recorded 30000 ms: node=a peer=http://a:7980
//   level: inuse_space
//   label (scope sample, cardinality high): span_id
namespace everflame {

// A line for each omission. They are also what people are shown.
std::vector<std::string> DescribeOmissions(const Omissions& omissions);

// The comments of the profile's pprof file, with its own last.
std::vector<std::string> EncodeComments(const Profile& profile);

// Moves what it understands out of the comments of a profile that was just read.
void DecodeComments(Profile& profile);

// Pyroscope refuses '-' in a type, and joins names and units with ':'.
std::string StoreSafeName(std::string name);

}  // namespace everflame
