#pragma once

#include <string>

#include "tests/replay/case.pb.h"
#include "userspace/base/status.h"

namespace everflame::replay {

// A case's file is its message, compressed with xz.
absl::StatusOr<pb::Case> LoadCase(const std::string& path);
absl::Status SaveCase(const pb::Case& recorded, const std::string& path);

}  // namespace everflame::replay
