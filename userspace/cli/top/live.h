#pragma once

#include "userspace/cli/top/display.h"
#include "userspace/os/user.h"

namespace everflame {

// Samples the plan's target, and starts the command if there is one. Returns the exit status.
absl::StatusOr<int> TopOfTarget(TopPlan plan, const std::vector<std::string>& arguments,
                                const std::optional<User>& user, bool once);

}  // namespace everflame
