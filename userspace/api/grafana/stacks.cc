#include "userspace/api/grafana/stacks.h"

#include <ranges>

#include "userspace/profile/builder.h"
#include "userspace/profile/importer.h"

namespace everflame {
namespace {

bool BeginsWith(const Profile& profile, const Profile::Stack& stack,
                std::span<const std::string> functions) {
  size_t matched = 0;
  for (const uint32_t location : std::views::reverse(stack)) {
    for (const Profile::Line& line : std::views::reverse(profile.locations[location].lines)) {
      if (matched == functions.size()) return true;
      if (profile.FunctionName(line) != functions[matched++]) return false;
    }
  }
  return matched == functions.size();
}

}  // namespace

Profile SelectStacks(const Profile& profile, size_t type, std::span<const std::string> call_site) {
  ProfileBuilder builder({profile.types[type]});
  ProfileImporter importer(profile, builder);
  for (const Profile::Sample& sample : profile.samples) {
    const int64_t value = sample.values[type];
    if (value <= 0 || !BeginsWith(profile, profile.stacks[sample.stack], call_site)) continue;
    builder.AddSample(importer.ImportStack(sample.stack), builder.AddLabels({}), {&value, 1});
  }
  Profile selected = std::move(builder).Build();
  CopyHeader(profile, selected);
  selected.default_type = 0;
  if (!call_site.empty()) selected.omissions.selections.insert("the function " + call_site.back());
  return selected;
}

Profile SideBySide(const Profile& left, const Profile& right) {
  ProfileBuilder builder({{"left"}, {"right"}});
  const auto add = [&](const Profile& side, size_t column) {
    ProfileImporter importer(side, builder);
    for (const Profile::Sample& sample : side.samples) {
      Profile::Values values(2);
      values[column] = sample.values[0];
      builder.AddSample(importer.ImportStack(sample.stack), builder.AddLabels({}), values);
    }
  };
  add(left, 0);
  add(right, 1);
  return std::move(builder).Build();
}

}  // namespace everflame
