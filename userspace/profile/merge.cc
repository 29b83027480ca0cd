#include "userspace/profile/merge.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/comments.h"
#include "userspace/profile/importer.h"

namespace everflame {

absl::Status ProfileMerger::Add(const Profile& profile, const Selector& selector) {
  if (builder_.profile().types.empty()) default_type_ = profile.default_type;
  ASSIGN_OR_RETURN(const std::vector<size_t> columns, AddTypes(profile));
  if (period_type_.name.empty()) period_type_ = profile.period_type;
  if (period_type_ == profile.period_type) period_ = std::max(period_, profile.period);
  AddTimes(profile);
  AddComments(profile.comments);

  const std::vector<bool> selected = selector.MatchLabelSets(profile);
  ProfileImporter importer(profile, builder_);
  Profile::Values values(builder_.profile().types.size());
  for (const Profile::Sample& sample : profile.samples) {
    if (!selected[sample.labels]) continue;
    for (size_t i = 0; i < columns.size(); ++i) values[columns[i]] = sample.values[i];
    const Profile::Id stack = importer.ImportStack(sample.stack);
    builder_.AddSample(stack, importer.ImportLabels(sample.labels), values);
  }
  return absl::OkStatus();
}

// Returns where each of the profile's types is in the sum.
absl::StatusOr<std::vector<size_t>> ProfileMerger::AddTypes(const Profile& profile) {
  const Profile& sum = builder_.profile();
  std::vector<size_t> columns;
  for (const Profile::ValueType& type : profile.types) {
    const std::optional<size_t> known = sum.FindType(type.name);
    if (known && sum.types[*known].unit != type.unit) {
      return InvalidInput(
          "cannot merge these profiles: one measures \"{}\" in {}, another in {}; convert them "
          "one by one",
          ToPrintable(type.name), ToPrintable(sum.types[*known].unit), ToPrintable(type.unit));
    }
  }
  for (const Profile::ValueType& type : profile.types) {
    const std::optional<size_t> known = sum.FindType(type.name);
    columns.push_back(known ? *known : builder_.AddType(type));
  }
  return columns;
}

void ProfileMerger::CoveredTime::Add(int64_t start_unix_ns, int64_t duration_ns) {
  duration_ns = std::max<int64_t>(duration_ns, 0);
  if (start_unix_ns <= 0) {
    undated_ns = SaturatingAdd(undated_ns, duration_ns);
    return;
  }
  int64_t start = start_unix_ns;
  int64_t end = SaturatingAdd(start, duration_ns);
  auto range = ends_by_start.upper_bound(start);
  if (range != ends_by_start.begin() && std::prev(range)->second >= start) --range;
  while (range != ends_by_start.end() && range->first <= end) {
    start = std::min(start, range->first);
    end = std::max(end, range->second);
    range = ends_by_start.erase(range);
  }
  ends_by_start.emplace(start, end);
}

int64_t ProfileMerger::CoveredTime::Nanoseconds() const {
  int64_t sum = undated_ns;
  for (const auto& [start, end] : ends_by_start) sum = SaturatingAdd(sum, end - start);
  return sum;
}

void ProfileMerger::AddTimes(const Profile& profile) {
  time_.Add(profile.start_unix_ns, profile.duration_ns);
  lists_agents_ |= !profile.recorded_ns.empty();
  Profile::AgentTimes times = profile.recorded_ns;
  for (const Profile::LabelSet& labels : profile.label_sets) {
    Profile::Agent agent = profile.AgentOf(labels);
    if (!agent.node.empty()) times.try_emplace(std::move(agent), profile.duration_ns);
  }
  for (const auto& [agent, ns] : times) agent_times_[agent].Add(profile.start_unix_ns, ns);
}

void ProfileMerger::AddComments(const std::vector<std::string>& comments) {
  for (const std::string& comment : comments) {
    if (!MergeComment(comment, kMaxComments, comments_)) comments_left_out_ = true;
  }
}

Profile ProfileMerger::Build() && {
  Profile sum = std::move(builder_).Build();
  sum.default_type = default_type_;
  sum.period_type = std::move(period_type_);
  sum.period = period_;
  if (!time_.ends_by_start.empty()) sum.start_unix_ns = time_.ends_by_start.begin()->first;
  sum.duration_ns = time_.Nanoseconds();
  // A lone agent also recorded the parts in which it has no sample.
  if (lists_agents_ || agent_times_.size() > 1) {
    for (const auto& [agent, time] : agent_times_) sum.recorded_ns[agent] = time.Nanoseconds();
  }
  sum.comments = std::move(comments_);
  if (comments_left_out_) sum.comments.emplace_back("Further comments were left out.");
  return sum;
}

}  // namespace everflame
