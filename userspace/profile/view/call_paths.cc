#include "userspace/profile/view/call_paths.h"

#include <algorithm>
#include <utility>

namespace everflame {

std::vector<CallPath> ExpandStacks(
    const Profile& profile,
    absl::FunctionRef<uint32_t(const Profile::Location&, const Profile::Line&)> id_of) {
  std::vector<uint32_t> frames;  // Of all locations, one after another.
  std::vector<size_t> starts{0};
  for (const Profile::Location& location : profile.locations) {
    for (const Profile::Line& line : location.lines) frames.push_back(id_of(location, line));
    starts.push_back(frames.size());
  }
  std::vector<CallPath> paths;
  paths.reserve(profile.stacks.size());
  CallPath leaf_first;
  for (const Profile::Stack& stack : profile.stacks) {
    leaf_first.clear();
    for (const Profile::Id location : stack) {
      for (size_t i = starts[location]; i < starts[location + 1]; ++i) {
        leaf_first.push_back(frames[i]);
      }
    }
    paths.emplace_back(leaf_first.rbegin(), leaf_first.rend());
  }
  return paths;
}

FunctionNames SortFunctionNames(const Profile& profile,
                                absl::FunctionRef<std::string(std::string_view)> spell) {
  // Many functions can share one string, which is then spelt only once.
  constexpr uint32_t kUnused = ~uint32_t{0};
  std::vector<uint32_t> by_string(profile.strings.size(), kUnused);
  std::vector<std::pair<std::string, Profile::StringId>> spelt;
  for (const Profile::Function& function : profile.functions) {
    if (std::exchange(by_string[function.name], 0) != kUnused) continue;
    spelt.emplace_back(spell(profile.strings[function.name]), function.name);
  }
  std::sort(spelt.begin(), spelt.end());

  FunctionNames result;
  for (auto& [name, string] : spelt) {
    if (result.sorted.empty() || result.sorted.back() != name) {
      result.sorted.push_back(std::move(name));
    }
    by_string[string] = static_cast<uint32_t>(result.sorted.size() - 1);
  }
  for (const Profile::Function& function : profile.functions) {
    result.by_function.push_back(by_string[function.name]);
  }
  return result;
}

}  // namespace everflame
