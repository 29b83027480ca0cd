#include "userspace/profile/merge.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/importer.h"
#include "userspace/profile/schema.h"

namespace everflame {

namespace {

constexpr std::string_view kNotesLeftOutComment = "Further comments were left out.";

Profile::Id ImportKeptLabels(const Profile& profile, Profile::Id set, const SampleFilter& filter,
                             ProfileBuilder& builder) {
  Profile::LabelSet kept;
  for (const auto& [key, text, number] : profile.label_sets[set]) {
    const std::string& name = profile.strings[key];
    if (filter.labels && std::ranges::count(*filter.labels, name) == 0) continue;
    if (!filter.high_cardinality_labels &&
        schema::DescribeLabel(name, profile.label_types).is_high_cardinality()) {
      continue;
    }
    kept.push_back({builder.AddString(name), builder.AddString(profile.strings[text]), number});
  }
  return builder.AddLabels(std::move(kept));
}

}  // namespace

ProfileMerger ProfileMerger::InSequence(std::vector<Profile::ValueType> types) {
  ProfileMerger merger;
  merger.builder_ = ProfileBuilder(std::move(types));
  merger.in_sequence_ = true;
  return merger;
}

absl::Status ProfileMerger::Add(const Profile& profile, const Selector& selector) {
  RETURN_IF_ERROR(AddHeader(profile));
  AddSamples(profile, profile.samples, {selector});
  return absl::OkStatus();
}

absl::Status ProfileMerger::AddHeader(const Profile& profile) {
  if (builder_.profile().types.empty()) header_.default_type = profile.default_type;
  RETURN_IF_ERROR(AddTypes(profile));
  if (header_.period_type.name.empty()) header_.period_type = profile.period_type;
  if (header_.period_type == profile.period_type) {
    header_.period = std::max(header_.period, profile.period);
  }
  header_.has_all_moments = profile.has_all_moments && (parts_ == 0 || header_.has_all_moments);
  AddTimes(profile);
  AddNotes(profile);
  ++parts_;
  return absl::OkStatus();
}

void ProfileMerger::AddSamples(const Profile& profile, std::span<const Profile::Sample> samples,
                               const SampleFilter& filter) {
  std::vector<size_t> columns;
  columns.reserve(profile.types.size());
  for (const Profile::ValueType& type : profile.types) {
    columns.push_back(builder_.profile().FindType(type.name).value_or(0));
  }
  const bool keeps_all =
      !filter.labels && (filter.high_cardinality_labels || !schema::HasHighCardinality(profile));
  const std::vector<bool> selected = filter.selector.MatchLabelSets(profile);
  std::vector<std::optional<Profile::Id>> label_sets(profile.label_sets.size());
  ProfileImporter importer(profile, builder_);
  Profile::Values values(builder_.profile().types.size());
  for (const Profile::Sample& sample : samples) {
    if (!selected[sample.labels]) continue;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!profile.types[i].is_level) values[columns[i]] = sample.values[i];
    }
    const Profile::Id stack =
        filter.stacks ? importer.ImportStack(sample.stack) : builder_.AddStack({});
    std::optional<Profile::Id>& labels = label_sets[sample.labels];
    if (!labels) {
      labels = keeps_all ? importer.ImportLabels(sample.labels)
                         : ImportKeptLabels(profile, sample.labels, filter, builder_);
    }
    const Profile::Id row = builder_.AddSample(stack, *labels, values);
    if (filter.stacks) builder_.AddMoments(row, sample.moments);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!profile.types[i].is_level || sample.values[i] == 0) continue;
      std::vector<double>& sums = level_sums_[columns[i]];
      sums.resize(builder_.profile().samples.size());
      const int64_t ns =
          std::max<int64_t>(profile.RecordedNs(profile.label_sets[sample.labels]), 1);
      sums[row] += static_cast<double>(sample.values[i]) * static_cast<double>(ns);
    }
  }
}

void ProfileMerger::Rewrite(absl::FunctionRef<Profile(Profile)> rewrite) {
  Profile rewritten = rewrite(TakeSum());
  CopyHeader(header_, rewritten);
  parts_ = 1;
  AddSamples(rewritten, rewritten.samples, {});
}

absl::Status ProfileMerger::AddTypes(const Profile& profile) {
  const Profile& sum = builder_.profile();
  const auto measure = [](const Profile::ValueType& type) {
    return ToPrintable(type.unit) + (type.is_level ? " as a level" : "");
  };
  for (const Profile::ValueType& type : profile.types) {
    const std::optional<size_t> known = sum.FindType(type.name);
    if (known && sum.types[*known] != type) {
      return InvalidInput(
          "cannot merge these profiles: one measures \"{}\" in {}, another in {}; convert them "
          "one by one",
          ToPrintable(type.name), measure(sum.types[*known]), measure(type));
    }
  }
  for (const Profile::ValueType& type : profile.types) {
    if (!sum.FindType(type.name)) builder_.AddType(type);
  }
  return absl::OkStatus();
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
  int64_t& start_unix_ns = header_.start_unix_ns;
  if (profile.start_unix_ns > 0 && (start_unix_ns == 0 || profile.start_unix_ns < start_unix_ns)) {
    start_unix_ns = profile.start_unix_ns;
  }
  time_.Add(in_sequence_ ? 0 : profile.start_unix_ns, profile.duration_ns);
  if (in_sequence_) return;
  lists_agents_ |= !profile.recorded_ns.empty();
  Profile::AgentTimes times = profile.recorded_ns;
  for (const Profile::LabelSet& labels : profile.label_sets) {
    Profile::Agent agent = profile.AgentOf(labels);
    if (!agent.node.empty()) times.try_emplace(std::move(agent), profile.duration_ns);
  }
  for (const auto& [agent, ns] : times) agent_times_[agent].Add(profile.start_unix_ns, ns);
}

void ProfileMerger::AddNotes(const Profile& profile) {
  notes_left_out_ |= !header_.omissions.Add(profile.omissions);
  notes_left_out_ |= !schema::AddLabelTypes(profile.label_types, header_.label_types);
  std::vector<std::string>& kept = header_.comments;
  for (const std::string& comment : profile.comments) {
    if (std::ranges::count(kept, comment) != 0) continue;
    if (kept.size() < kMaxComments) {
      kept.push_back(comment);
    } else {
      notes_left_out_ = true;
    }
  }
}

// Parts without a duration are snapshots, and weigh the same. Each sample passes its rounding error
// on to the next, or else many small levels would add up to nothing.
void ProfileMerger::AverageLevels(Profile& sum) {
  constexpr double kLargest = 9e18;
  for (const auto& [column, sums] : std::exchange(level_sums_, {})) {
    double carried = 0;
    for (size_t row = 0; row < sums.size(); ++row) {
      if (sums[row] == 0) continue;
      Profile::Sample& sample = sum.samples[row];
      const int64_t ns = sum.RecordedNs(sum.label_sets[sample.labels]);
      const double mean =
          std::clamp(sums[row] / static_cast<double>(ns > 0 ? ns : parts_), -kLargest, kLargest);
      sample.values[column] = std::llround(mean + carried);
      carried =
          std::clamp(carried + mean - static_cast<double>(sample.values[column]), -0.499, 0.499);
    }
  }
}

Profile ProfileMerger::TakeSum() {
  header_.duration_ns = time_.Nanoseconds();
  // A lone agent also recorded the parts in which it has no sample.
  if (lists_agents_ || agent_times_.size() > 1) {
    for (const auto& [agent, time] : agent_times_) header_.recorded_ns[agent] = time.Nanoseconds();
  }
  Profile sum = std::exchange(builder_, ProfileBuilder(builder_.profile().types)).Build();
  CopyHeader(header_, sum);
  if (notes_left_out_ && std::ranges::count(sum.comments, kNotesLeftOutComment) == 0) {
    sum.comments.emplace_back(kNotesLeftOutComment);
  }
  AverageLevels(sum);
  return sum;
}

}  // namespace everflame
