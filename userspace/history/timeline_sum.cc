#include "userspace/history/timeline_sum.h"

#include <algorithm>
#include <cmath>

#include "userspace/history/label_folding.h"
#include "userspace/history/proration.h"

namespace everflame {
namespace {

Timeline::Labels SpellOut(const Profile& profile, const Profile::LabelSet& labels) {
  Timeline::Labels spelt;
  for (const Profile::Label& label : labels) {
    std::string value = profile.LabelValue(label);
    if (label.text != 0 || label.number != 0) spelt[profile.strings[label.key]] = std::move(value);
  }
  return spelt;
}

Timeline::Labels FoldSpelt(const Timeline::Labels& labels, schema::Folding folding,
                           schema::DeclaredLabels declared) {
  ProfileBuilder builder{std::vector<Profile::ValueType>()};
  Profile::LabelSet set;
  for (const auto& [key, value] : labels) {
    set.push_back({builder.AddString(key), builder.AddString(value)});
  }
  set = FoldLabels(std::move(set), folding, declared, builder);
  return SpellOut(builder.profile(), set);
}

}  // namespace

TimelineSum::TimelineSum(std::vector<Profile::ValueType> types, UnixRange range, int64_t step_ns)
    : range_(range), step_ns_(step_ns), timeline_{.types = std::move(types)} {}

bool TimelineSum::IsWithinOneStep(const Block& block) const {
  return (block.start_unix_ns - range_.from_ns) / step_ns_ ==
         (block.end_unix_ns - 1 - range_.from_ns) / step_ns_;
}

absl::Status TimelineSum::Add(const Block& block, const Profile& totals, SampleFilter filter) {
  ProfileMerger merger = ProfileMerger::InSequence(timeline_.types);
  if (!merger.AddHeader(totals).ok()) return absl::OkStatus();  // A gap, as in BoundedSum.
  filter.stacks = false;
  filter.high_cardinality_labels = false;
  merger.AddSamples(totals, totals.samples, filter);
  const Profile selected = std::move(merger).Build();
  for (const Profile::ValueType& type : totals.types) timeline_.FindOrAddType(type);
  schema::AddLabelTypes(totals.label_types, timeline_.label_types);

  ForEachStep(block, [&](int64_t end_unix_ns, UnixRange part) {
    timeline_.recorded[end_unix_ns].ns += ShareOf(totals.duration_ns, block, part);
  });
  for (size_t index = 0; index < selected.samples.size(); ++index) {
    const Profile::Sample& sample = selected.samples[index];
    Timeline::Points& points = SeriesFor(selected, selected.label_sets[sample.labels]);
    ForEachStep(block, [&](int64_t end_unix_ns, UnixRange part) {
      const auto [point, is_new] = points.try_emplace(end_unix_ns, sample.values.size());
      points_ += is_new ? 1 : 0;
      for (size_t i = 0; i < sample.values.size(); ++i) {
        const int64_t value = sample.values[i];
        if (!selected.types[i].is_level) {
          point->second[i] = SaturatingAdd(point->second[i], ShareOf(value, block, part, index));
        } else if (value != 0) {
          level_sums_[{&points, end_unix_ns, i}] +=
              static_cast<double>(value) *
              static_cast<double>(ShareOf(totals.duration_ns, block, part));
        }
      }
    });
    if (points_ > kMaxPoints) {
      return InvalidInput(
          "the timeline has more than {} points; take a longer step, fewer labels or a narrower "
          "selector",
          kMaxPoints);
    }
  }
  return absl::OkStatus();
}

Timeline TimelineSum::Build() && {
  for (const auto& [place, sum] : level_sums_) {
    const auto [points, end_unix_ns, type] = place;
    const int64_t recorded_ns = std::max<int64_t>(timeline_.recorded[end_unix_ns].ns, 1);
    (*points)[end_unix_ns][type] = std::llround(sum / static_cast<double>(recorded_ns));
  }
  return std::move(timeline_);
}

// The fuller the timeline is, the more a label set that is new to it has to give up.
Timeline::Points& TimelineSum::SeriesFor(const Profile& totals, const Profile::LabelSet& labels) {
  Timeline::Labels key = SpellOut(totals, labels);
  for (const auto& [room, further] : {std::pair(kMaxSeries * 3 / 4, schema::Folding::kThreads),
                                      std::pair(kMaxSeries * 7 / 8, schema::Folding::kProcesses),
                                      std::pair(kMaxSeries, schema::Folding::kServices)}) {
    if (timeline_.series.size() < room || timeline_.series.contains(key)) break;
    key = FoldSpelt(key, further, timeline_.label_types);
  }
  return timeline_.series[std::move(key)];
}

void TimelineSum::ForEachStep(const Block& block,
                              absl::FunctionRef<void(int64_t, UnixRange)> visit) const {
  const UnixRange within = Within(range_, block);
  for (int64_t from_ns = within.from_ns; from_ns < within.to_ns;) {
    const int64_t end_unix_ns = from_ns - (from_ns - range_.from_ns) % step_ns_ + step_ns_;
    visit(end_unix_ns, {from_ns, std::min(end_unix_ns, within.to_ns)});
    from_ns = end_unix_ns;
  }
}

}  // namespace everflame
