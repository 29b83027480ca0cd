#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/profile.h"
#include "userspace/profile/view/unix_range.h"

namespace everflame {

// What one thread did, in the order of time. It points into its profile.
struct Lane {
  struct Span {
    UnixRange time;
    const Profile::Sample* sample = nullptr;
    std::string_view state;
    bool is_wait = false;  // Then its time was measured. A tick's is an estimate.
  };

  Profile::Agent agent;
  std::string pid;
  std::string tid;
  std::string process;
  std::string thread;         // Its last name.
  std::vector<Span> spans;    // None overlaps another. The pieces of a wait are joined.
  std::vector<Span> wakeups;  // The waits of others that it ended, in any order.
};

// A tick reaches back as far as its weight, or to what came before it. Time without a moment of
// its own is left out.
std::vector<Lane> LayOutLanes(const Profile& profile);

}  // namespace everflame
