#include "userspace/profile/view/view.h"

#include <algorithm>
#include <utility>

#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/builder.h"
#include "userspace/profile/frame_owner.h"
#include "userspace/profile/importer.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"
#include "userspace/profile/view/source_lines.h"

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

// Keeps the calls from `first` up to `last`, counted from the leaf with the inlined ones.
struct CallRange {
  size_t first = 0;
  size_t last = SIZE_MAX;
};

// Nothing if the view leaves the stack out.
std::optional<CallRange> ChooseCalls(const Profile& profile, const Profile::Stack& stack,
                                     const View& view, FrameOwners& owners) {
  if (!view.site.empty() && profile.strings[owners.SiteOf(stack)] != view.site) return std::nullopt;
  if (view.callers_of.empty() && view.callees_of.empty()) return CallRange{};
  std::vector<std::string_view> calls;
  for (const Profile::Id location : stack) {
    for (const Profile::Line& line : profile.locations[location].lines) {
      calls.push_back(profile.FunctionName(line));
    }
  }
  // Under recursion, all calls of the function stay.
  const auto first =
      view.callers_of.empty() ? calls.begin() : std::ranges::find(calls, view.callers_of);
  const auto last = view.callees_of.empty()
                        ? calls.end()
                        : std::find(calls.rbegin(), calls.rend(), view.callees_of).base();
  if (first >= last) return std::nullopt;
  return CallRange{static_cast<size_t>(first - calls.begin()),
                   static_cast<size_t>(last - calls.begin())};
}

Profile::Stack ImportCalls(const Profile& profile, const Profile::Stack& stack, CallRange range,
                           ProfileImporter& importer, ProfileBuilder& builder) {
  Profile::Stack kept;
  kept.reserve(stack.size());
  size_t begin = 0;
  for (const Profile::Id id : stack) {
    const size_t end = begin + profile.locations[id].lines.size();
    if (range.first <= begin && end <= range.last) {
      kept.push_back(importer.ImportLocation(id));
    } else if (range.first < end && begin < range.last) {
      const Profile::Id whole = importer.ImportLocation(id);
      Profile::Location part = builder.profile().locations[whole];
      part.lines.resize(std::min(end, range.last) - begin);
      part.lines.erase(part.lines.begin(),
                       part.lines.begin() + (std::max(begin, range.first) - begin));
      kept.push_back(builder.AddLocation(part));
    }
    begin = end;
  }
  return kept;
}

Profile SelectSamples(const Profile& profile, const View& view) {
  ProfileBuilder builder(profile.types);
  ProfileImporter importer(profile, builder);
  const std::vector<bool> selected = view.selector.MatchLabelSets(profile);
  std::vector<Profile::Stack> roots_by_labels(profile.label_sets.size());
  FrameOwners owners(profile);
  for (const Profile::Sample& sample : profile.samples) {
    if (!selected[sample.labels]) continue;
    const Profile::Stack& whole = profile.stacks[sample.stack];
    const std::optional<CallRange> calls = ChooseCalls(profile, whole, view, owners);
    if (!calls) continue;
    Profile::Stack stack = ImportCalls(profile, whole, *calls, importer, builder);
    Profile::Stack& roots = roots_by_labels[sample.labels];
    if (roots.size() != view.by.size()) roots = AddRootFrames(profile, sample, view.by, builder);
    stack.insert(stack.end(), roots.begin(), roots.end());
    builder.AddMoments(builder.AddSample(builder.AddStack(stack),
                                         importer.ImportLabels(sample.labels), sample.values),
                       sample.moments);
  }
  return std::move(builder).Build();
}

}  // namespace

absl::StatusOr<size_t> ChooseType(const Profile& profile, std::string_view name) {
  if (name.empty()) return profile.default_type;
  std::optional<size_t> type = profile.FindType(name);
  if (!type) type = profile.FindType(schema::FullTypeName(name));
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
  CopyHeader(profile, result);
  result.default_type = type;
  if (view.lines) SplitBySourceLines(result);
  for (const std::string& function : {view.site, view.callees_of, view.callers_of}) {
    if (!function.empty()) result.omissions.selections.insert("the function " + function);
  }
  return result;
}

}  // namespace everflame
