#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/profile.h"

// Stacks as people read them: root first, with each inlined call a frame of its own.
namespace everflame {

using CallPath = std::vector<uint32_t>;

// A path for each of the profile's stacks. `id_of` decides which frames count as the same; it is
// asked once about each line of each location.
std::vector<CallPath> ExpandStacks(
    const Profile& profile,
    absl::FunctionRef<uint32_t(const Profile::Location&, const Profile::Line&)> id_of);

struct FunctionNames {
  std::vector<std::string> sorted;    // Distinct.
  std::vector<uint32_t> by_function;  // Indices into `sorted`.
};

// The names of the profile's functions, as `spell` writes them.
FunctionNames SortFunctionNames(const Profile& profile,
                                absl::FunctionRef<std::string(std::string_view)> spell);

}  // namespace everflame
