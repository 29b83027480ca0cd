#include "userspace/history/bounded_sum.h"

#include <algorithm>
#include <utility>

#include "userspace/profile/comments.h"
#include "userspace/profile/importer.h"
#include "userspace/profile/merge.h"

namespace everflame {

bool SampleFilter::Keeps(std::string_view label) const {
  return !labels || std::find(labels->begin(), labels->end(), label) != labels->end();
}

BoundedSum::BoundedSum(std::vector<Profile::ValueType> types, SizeLimit limit)
    : limit_(limit), builder_(std::move(types)) {}

void BoundedSum::Add(const Profile& profile, const SampleFilter& filter) {
  AddHeader(profile);
  // One profile can be several times the limit.
  const size_t step = profile.samples.size() / (1 + HeldBytes(profile) / (limit_.bytes + 1)) + 1;
  std::span<const Profile::Sample> rest = profile.samples;
  do {
    const size_t count = std::min(step, rest.size());
    AddSamples(profile, rest.first(count), filter);
    rest = rest.subspan(count);
    DownsampleAbove(2);
  } while (!rest.empty());
}

void BoundedSum::AddHeader(const Profile& profile) {
  if (header_.duration_ns == 0 || profile.start_unix_ns < header_.start_unix_ns) {
    header_.start_unix_ns = profile.start_unix_ns;
  }
  // Even if their times overlap, for then the clock was set back.
  header_.duration_ns = SaturatingAdd(header_.duration_ns, profile.duration_ns);
  header_.period_type = profile.period_type;
  header_.period = std::max(header_.period, profile.period);
  for (const std::string& comment : profile.comments) {
    if (comment == kDownsampledComment) {
      downsampled_ = true;
    } else {
      MergeComment(comment, ProfileMerger::kMaxComments / 2, header_.comments);
    }
  }
}

void BoundedSum::AddSamples(const Profile& profile, std::span<const Profile::Sample> samples,
                            const SampleFilter& filter) {
  std::vector<size_t> columns;
  for (const Profile::ValueType& type : profile.types) {
    const std::optional<size_t> known = builder_.profile().FindType(type.name);
    columns.push_back(known ? *known : builder_.AddType(type));
  }
  ProfileImporter importer(profile, builder_);
  const auto import_labels = [&](Profile::Id set) {
    if (!filter.labels) return importer.ImportLabels(set);
    Profile::LabelSet kept;
    for (const auto& [key, text, number] : profile.label_sets[set]) {
      if (!filter.Keeps(profile.strings[key])) continue;
      kept.push_back({builder_.AddString(profile.strings[key]),
                      builder_.AddString(profile.strings[text]), number});
    }
    return builder_.AddLabels(std::move(kept));
  };
  const std::vector<bool> selected = filter.selector.MatchLabelSets(profile);
  Profile::Values values(builder_.profile().types.size());
  for (const Profile::Sample& sample : samples) {
    if (!selected[sample.labels]) continue;
    for (size_t i = 0; i < columns.size(); ++i) values[columns[i]] = sample.values[i];
    const Profile::Id stack =
        filter.stacks ? importer.ImportStack(sample.stack) : builder_.AddStack({});
    builder_.AddSample(stack, import_labels(sample.labels), values);
  }
}

void BoundedSum::DownsampleAbove(size_t factor) {
  if (HeldBytes(builder_.profile()) <= factor * limit_.bytes) return;
  ProfileBuilder emptied(builder_.profile().types);
  Profile sum = std::exchange(builder_, std::move(emptied)).Build();
  const Profile downsampled = Downsample(std::move(sum), limit_);
  AddSamples(downsampled, downsampled.samples, {});
  downsampled_ = true;
}

Profile BoundedSum::Build() && {
  Profile sum = std::move(builder_).Build();
  sum.start_unix_ns = header_.start_unix_ns;
  sum.duration_ns = header_.duration_ns;
  sum.period_type = std::move(header_.period_type);
  sum.period = header_.period;
  sum.comments = std::move(header_.comments);
  if (downsampled_) sum.comments.emplace(sum.comments.begin(), kDownsampledComment);
  return sum;
}

Profile BoundedSum::BuildWithinLimit() && {
  DownsampleAbove(1);
  return std::move(*this).Build();
}

}  // namespace everflame
