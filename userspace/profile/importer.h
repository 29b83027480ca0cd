#pragma once

#include <vector>

#include "userspace/profile/builder.h"
#include "userspace/profile/profile.h"

namespace everflame {

// Copies rows of one profile into a builder as they are asked for, each once, and so leaves
// behind what nothing uses. Each method takes an id of the source and returns the builder's.
class ProfileImporter {
 public:
  ProfileImporter(const Profile& source, ProfileBuilder& builder);

  Profile::Id ImportStack(Profile::Id stack);
  Profile::Id ImportLocation(Profile::Id location);
  Profile::Id ImportLabels(Profile::Id labels);

 private:
  Profile::StringId ImportString(Profile::StringId string);
  Profile::Id ImportMapping(Profile::Id mapping);
  Profile::Id ImportFunction(Profile::Id function);

  const Profile& source_;
  ProfileBuilder& builder_;
  std::vector<Profile::Id> strings_;
  std::vector<Profile::Id> mappings_;
  std::vector<Profile::Id> functions_;
  std::vector<Profile::Id> locations_;
  std::vector<Profile::Id> stacks_;
  std::vector<Profile::Id> label_sets_;
  Profile::Stack scratch_;
};

}  // namespace everflame
