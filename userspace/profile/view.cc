#include "userspace/profile/view.h"

#include <algorithm>
#include <utility>

#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/builder.h"
#include "userspace/profile/importer.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

std::string ListNames(const std::vector<std::string_view>& all) {
  constexpr size_t kMaxListed = 32;
  std::string list;
  for (size_t i = 0; i < std::min(all.size(), kMaxListed); ++i) {
    list += (i == 0 ? "" : ", ") + ToPrintable(all[i].substr(0, 64));
  }
  return all.empty() ? "none" : list + (all.size() > kMaxListed ? ", ..." : "");
}

absl::Status CheckRootLabels(const Profile& profile, const std::vector<std::string>& by) {
  if (by.size() > View::kMaxRootLabels) {
    return InvalidInput("cannot group by more than {} labels", View::kMaxRootLabels);
  }
  if (by.empty() || profile.samples.empty()) return absl::OkStatus();
  const std::vector<std::string_view> known = profile.LabelKeys();
  for (const std::string& key : by) {
    if (std::binary_search(known.begin(), known.end(), key)) continue;
    return InvalidInput("the profile has no label \"{}\" to group by; it has: {}", ToPrintable(key),
                        ListNames(known));
  }
  return absl::OkStatus();
}

// Innermost first, like a stack.
Profile::Stack AddRootFrames(const Profile& profile, const Profile::Sample& sample,
                             const std::vector<std::string>& by, ProfileBuilder& builder) {
  const Profile::Id mapping = builder.AddMapping({.path = builder.AddString(names::kLabelMapping)});
  Profile::Stack frames;
  for (const std::string& key : by) {
    const std::string value = profile.LabelValue(sample, key);
    frames.push_back(builder.AddNamedLocation(value.empty() ? "[no " + key + "]" : value, mapping));
  }
  std::reverse(frames.begin(), frames.end());
  return frames;
}

Profile SelectSamples(const Profile& profile, const View& view) {
  ProfileBuilder builder(profile.types);
  ProfileImporter importer(profile, builder);
  const std::vector<bool> selected = view.selector.MatchLabelSets(profile);
  std::vector<Profile::Stack> roots_by_labels(profile.label_sets.size());
  Profile::Stack stack;
  for (const Profile::Sample& sample : profile.samples) {
    if (!selected[sample.labels]) continue;
    stack = profile.stacks[sample.stack];
    for (Profile::Id& location : stack) location = importer.ImportLocation(location);
    Profile::Stack& roots = roots_by_labels[sample.labels];
    if (roots.size() != view.by.size()) roots = AddRootFrames(profile, sample, view.by, builder);
    stack.insert(stack.end(), roots.begin(), roots.end());
    builder.AddSample(builder.AddStack(stack), importer.ImportLabels(sample.labels), sample.values);
  }
  return std::move(builder).Build();
}

}  // namespace

absl::StatusOr<size_t> ChooseType(const Profile& profile, std::string_view name) {
  if (name.empty()) return profile.default_type;
  std::optional<size_t> type = profile.FindType(name);
  if (!type && name == "alloc") type = profile.FindType(names::kAllocSpace);
  if (type) return *type;
  std::vector<std::string_view> known;
  known.reserve(profile.types.size());
  for (const Profile::ValueType& each : profile.types) known.emplace_back(each.name);
  return InvalidInput("the profile has no type \"{}\"; it has: {}", ToPrintable(name),
                      ListNames(known));
}

absl::StatusOr<Profile> ApplyView(const Profile& profile, const View& view) {
  ASSIGN_OR_RETURN(const size_t type, ChooseType(profile, view.type));
  RETURN_IF_ERROR(CheckRootLabels(profile, view.by));
  Profile result = SelectSamples(profile, view);
  result.default_type = type;
  result.period_type = profile.period_type;
  result.period = profile.period;
  result.start_unix_ns = profile.start_unix_ns;
  result.duration_ns = profile.duration_ns;
  result.recorded_ns = profile.recorded_ns;
  result.comments = profile.comments;
  return result;
}

}  // namespace everflame
