#pragma once

#include <string>
#include <vector>

#include "userspace/config/flags.h"
#include "userspace/os/user.h"
#include "userspace/profile/profile.h"
#include "userspace/profile/view/view.h"
#include "userspace/render/format.h"

namespace everflame {

// Where a command writes its result, and with whose rights.
struct Outputs {
  std::vector<std::string> paths;
  std::optional<User> user;
};

// Refuses an output that could not be written, before any work is done.
absl::StatusOr<Outputs> PlanOutputs(const OutputFlags& flags);

// Refuses a format for which the profile lacks something.
absl::Status CheckOutputs(const Outputs& outputs, const Profile& profile);

// Writes each path in the format of its extension. One failure does not stop the others.
absl::Status WriteOutputs(const Outputs& outputs, absl::FunctionRef<std::string(Format)> render);
absl::Status WriteOutputs(const Outputs& outputs, const Profile& profile, std::string_view title);
// Writes the view of `whole`. An HTML page gets findings that are made from all of it.
absl::Status WriteOutputs(const Outputs& outputs, const Profile& whole, const View& view,
                          std::string_view title);

// For a profile that cannot be taken again, and that `failure` has kept from its outputs. Saves it
// in a temporary folder, and returns the failure with that path.
absl::Status RescueProfile(const Outputs& outputs, const Profile& profile,
                           const absl::Status& failure);

}  // namespace everflame
