#pragma once

#include <memory>

#include "userspace/profile/profile.h"
#include "userspace/telemetry/runtime_usage.h"

namespace everflame {

// A stretch of continuous profiling. Batches follow each other without gaps, and a window is one
// or more of them.
struct ProfileBatch {
  std::shared_ptr<const Profile> profile;
  std::vector<RuntimeUsage> usage;  // For metrics, oldest first.
  uint64_t last_cut = 0;            // It ends after every cut up to this one was requested.
  bool ends_window = false;
};

}  // namespace everflame
