#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/frame_owner.h"
#include "userspace/profile/profile.h"
#include "userspace/profile/view/call_paths.h"

namespace everflame {

// The stacks of two profiles, in functions that are the same in both.
struct LinedUpStacks {
  struct Function {
    std::string name;
    std::string mapping;  // The path; empty if there is none.
    std::string file;
    Owner owner = Owner::kProgram;
    bool inlined_by_jit = false;  // In some stack of either side.
  };
  std::vector<Function> functions;
  std::array<std::vector<CallPath>, 2> paths;  // For each stack of each profile.
  std::vector<std::string> notes;
};

// Two builds or runs of one program differ in addresses, in the numbers of closures and generated
// classes, and in the suffixes of a compiler's clones. With lines, each is a function, under the
// number that it has in `after`.
LinedUpStacks LineUpStacks(const Profile& before, const Profile& after, bool with_lines = false);

// The name without what changes from build to build, or from run to run.
std::string StableName(std::string_view name);

}  // namespace everflame
