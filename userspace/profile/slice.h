#pragma once

#include <memory>

#include "userspace/profile/profile.h"

namespace everflame {

// A stretch of continuous profiling. Slices follow each other without gaps, and a window is one
// or more of them.
struct Slice {
  std::shared_ptr<const Profile> profile;
  uint64_t last_cut = 0;  // It ends after every cut up to this one was requested.
  bool ends_window = false;
};

}  // namespace everflame
