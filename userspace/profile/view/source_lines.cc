#include "userspace/profile/view/source_lines.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <climits>
#include <utility>

#include "userspace/base/text.h"

namespace everflame {

std::string LineSuffix(std::string_view name, std::string_view file, int32_t number) {
  if (number <= 0 || WithoutLine(name).size() != name.size()) return {};
  return fmt::format(" ({}:{})", Utf8Prefix(BaseName(file), NAME_MAX), number);
}

std::string NameWithLine(const Profile& profile, const Profile::Line& line) {
  const std::string_view name = profile.FunctionName(line);
  const std::string_view file = profile.strings[profile.functions[line.function].file];
  return std::string(name) + LineSuffix(name, file, line.number);
}

std::string_view WithoutLine(std::string_view name) {
  if (!name.ends_with(')')) return name;
  const size_t colon = name.find_last_not_of("0123456789", name.size() - 2);
  if (colon == std::string_view::npos || name[colon] != ':' || colon == name.size() - 2)
    return name;
  return name.substr(0, name.rfind(" (", colon));
}

void SplitBySourceLines(Profile& profile) {
  absl::flat_hash_map<std::pair<Profile::Id, int32_t>, Profile::Id> functions;
  absl::flat_hash_map<std::string, Profile::StringId> names;
  for (Profile::StringId id = 0; id < profile.strings.size(); ++id) {
    if (profile.strings[id].ends_with(')')) names.emplace(profile.strings[id], id);
  }
  const auto add_function = [&](const Profile::Line& line) {
    const auto [name, is_new] =
        names.try_emplace(NameWithLine(profile, line), profile.strings.size());
    if (is_new) profile.strings.push_back(name->first);
    Profile::Function function = profile.functions[line.function];
    function.name = name->second;
    profile.functions.push_back(function);
  };
  for (Profile::Location& location : profile.locations) {
    for (Profile::Line& line : location.lines) {
      if (line.number <= 0) continue;
      const auto [function, is_new] =
          functions.try_emplace({line.function, line.number}, profile.functions.size());
      if (is_new) add_function(line);
      line.function = function->second;
    }
  }
}

}  // namespace everflame
