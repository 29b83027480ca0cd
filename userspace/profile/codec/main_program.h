#pragma once

#include <optional>

#include "userspace/profile/profile.h"

namespace everflame {

struct MainProgram {
  // kNoMapping if no frame lies in its file, as in a JVM, whose launcher only sleeps.
  Profile::Id mapping = Profile::kNoMapping;
  Profile::StringId name = 0;  // Of its processes, if it has no mapping.

  auto operator<=>(const MainProgram&) const = default;
};

// The program with the most weight in the default sample type. Nothing if no sample tells of one.
std::optional<MainProgram> FindMainProgram(const Profile& profile);

}  // namespace everflame
