#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "userspace/profile/profile.h"
#include "userspace/profile/view/selector.h"

namespace everflame {

// The part of a profile that somebody wants to see.
struct View {
  static constexpr size_t kMaxRootLabels = 16;

  std::string type;  // A sample type's name or alias. Empty for the profile's default.
  Selector selector;
  std::vector<std::string> by;  // Labels whose values become root frames, outermost first.
  bool lines = false;           // Each source line becomes a function.

  // Names of functions. Each keeps only the stacks that have it, and empty keeps all.
  std::string site;        // As the one that the report blames for the stack.
  std::string callees_of;  // Its callers are cut off.
  std::string callers_of;  // Its callees are cut off.

  bool ChangesStacks() const {
    return lines || !by.empty() || !site.empty() || !callees_of.empty() || !callers_of.empty();
  }
};

// The selected samples with all their types and labels. The view's type becomes the default.
absl::StatusOr<Profile> ApplyView(const Profile& profile, const View& view);
// The index of the type of that name, or of the default one for "".
absl::StatusOr<size_t> ChooseType(const Profile& profile, std::string_view name);

}  // namespace everflame
