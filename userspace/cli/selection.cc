#include "userspace/cli/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "userspace/base/text.h"
#include "userspace/config/names.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

using NameSet = std::set<std::string, std::less<>>;

std::string ListOfNames(const NameSet& all) {
  constexpr size_t kMaxListed = 24;
  std::vector<std::string_view> listed;
  for (const std::string& name : all) {
    listed.push_back(listed.size() < kMaxListed ? Utf8Prefix(name, 64) : "...");
    if (listed.size() > kMaxListed) break;
  }
  return fmt::to_string(fmt::join(listed, ", "));
}

std::string DescribeUnknownLabel(const std::string& label, const NameSet& labels) {
  if (labels.empty()) return fmt::format("there is no label '{}', nor any other", label);
  const std::optional<std::string> nearest = NearestName(label, {labels.begin(), labels.end()});
  return fmt::format("there is no label '{}'{}; the labels are {}", label,
                     nearest ? fmt::format(" (did you mean '{}'?)", *nearest) : "",
                     ListOfNames(labels));
}

// {syscall!="futex"} is no slip, even if no thread happened to be in a system call.
bool IsOwnLabel(std::string_view label) {
  return schema::DescribeLabel(label).source != schema::LabelSource::kOther;
}

bool SelectsAny(const Selector& selector, const Profile& profile) {
  const std::vector<bool> selected = selector.MatchLabelSets(profile);
  return std::ranges::any_of(profile.samples, [&](auto& each) { return selected[each.labels]; });
}

// By the first condition that no sample meets.
std::string ExplainNoMatch(const Selector& selector, const std::vector<const Profile*>& profiles,
                           const NameSet& labels) {
  for (const Selector::Matcher& matcher : selector.matchers()) {
    NameSet values;
    for (const Profile* profile : profiles) {
      for (const Profile::LabelSet& set : profile->label_sets) {
        values.insert(profile->LabelValue(set, matcher.label));
      }
    }
    if (std::ranges::any_of(values, [&](auto& value) { return matcher.Matches(value); })) continue;
    values.erase("");
    if (values.empty()) return DescribeUnknownLabel(matcher.label, labels);
    return fmt::format("the values of {} are {}; the labels are {}", matcher.label,
                       ListOfNames(values), ListOfNames(labels));
  }
  return "none meets all of its conditions at once; the labels are " + ListOfNames(labels);
}

}  // namespace

absl::Status CheckSelector(const Selector& selector, const std::vector<const Profile*>& profiles) {
  if (selector.empty()) return absl::OkStatus();
  if (std::ranges::all_of(profiles, [](auto* profile) { return profile->samples.empty(); })) {
    return Failure("--selector matches no sample, since there is none");
  }
  NameSet labels;
  for (const Profile* profile : profiles) {
    for (const std::string_view key : profile->LabelKeys()) labels.emplace(key);
  }
  for (const Selector::Matcher& matcher : selector.matchers()) {
    if (labels.contains(matcher.label) || IsOwnLabel(matcher.label)) continue;
    return Failure("--selector: {}", DescribeUnknownLabel(matcher.label, labels));
  }
  if (std::ranges::any_of(profiles, [&](auto* each) { return SelectsAny(selector, *each); })) {
    return absl::OkStatus();
  }
  return Failure("--selector matches no sample: {}", ExplainNoMatch(selector, profiles, labels));
}

absl::Status CheckSampledLabels(const SessionOptions& session, const View& view) {
  NameSet labels;
  for (const schema::Label& label : schema::Labels()) {
    if (label.source == schema::LabelSource::kSampling) labels.emplace(label.name);
  }
  for (const Profile::LabelType& type : LabelTypes(session)) labels.insert(type.name);
  for (const auto& [key, value] : session.labels) labels.insert(key);
  for (const Selector::Matcher& matcher : view.selector.matchers()) {
    if (labels.contains(matcher.label)) continue;
    return InvalidInput("--selector: {}", DescribeUnknownLabel(matcher.label, labels));
  }
  for (const std::string& label : view.by) {
    if (!labels.contains(label))
      return InvalidInput("--by: {}", DescribeUnknownLabel(label, labels));
  }
  return absl::OkStatus();
}

}  // namespace everflame
