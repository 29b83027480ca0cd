#pragma once

#include <absl/functional/function_ref.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "userspace/base/status.h"

namespace everflame {

// Somebody on whose behalf a privileged Everflame runs commands and writes files.
struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string name;
  std::string home;
  std::string shell;
};

// The ID of whoever ran sudo, if it says so.
std::optional<uid_t> SudoUserId();

// The user with that name or number; without one, whoever ran sudo. Nothing if this process is to
// stay as it is.
absl::StatusOr<std::optional<User>> ChooseUser(const std::optional<std::string>& name);

// The number, if it has no name.
std::string NameOfUser(uid_t uid);

// Gives the calling thread that user's IDs and groups, and no capabilities, for good.
absl::Status BecomeUser(const User& user);

// Makes the environment of this process, which must have one thread, that user's.
void SetEnvironmentOf(const User& user);

// Runs `work` with that user's rights alone, while the rest of this process keeps its own.
absl::Status RunAsUser(const std::optional<User>& user, absl::FunctionRef<absl::Status()> work);

}  // namespace everflame
