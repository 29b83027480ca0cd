#include "userspace/history/timeline_sum.h"

#include <algorithm>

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

Timeline::Labels FoldSpelt(const Timeline::Labels& labels, LabelFolding folding) {
  ProfileBuilder builder{std::vector<Profile::ValueType>()};
  Profile::LabelSet set;
  for (const auto& [key, value] : labels) {
    set.push_back({builder.AddString(key), builder.AddString(value)});
  }
  set = FoldLabels(std::move(set), folding, builder);
  return SpellOut(builder.profile(), set);
}

}  // namespace

TimelineSum::TimelineSum(std::vector<Profile::ValueType> types, UnixRange range, int64_t step_ns)
    : range_(range), step_ns_(step_ns), timeline_{.types = std::move(types)} {}

bool TimelineSum::IsWithinOneStep(const Block& block) const {
  return (block.start_unix_ns - range_.from_ns) / step_ns_ ==
         (block.end_unix_ns - 1 - range_.from_ns) / step_ns_;
}

absl::Status TimelineSum::Add(const Block& block, const Profile& totals,
                              const SampleFilter& filter) {
  for (const Profile::ValueType& type : totals.types) timeline_.FindOrAddType(type);
  BoundedSum sum(timeline_.types, {SIZE_MAX / 2, SIZE_MAX});  // One block is bounded already.
  sum.Add(totals, filter);
  const Profile selected = std::move(sum).Build();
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
        point->second[i] =
            SaturatingAdd(point->second[i], ShareOf(sample.values[i], block, part, index));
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

// The fuller the timeline is, the more a label set that is new to it has to give up.
Timeline::Points& TimelineSum::SeriesFor(const Profile& totals, const Profile::LabelSet& labels) {
  Timeline::Labels key = SpellOut(totals, labels);
  for (const auto& [room, further] : {std::pair(kMaxSeries * 3 / 4, LabelFolding::kThreads),
                                      std::pair(kMaxSeries * 7 / 8, LabelFolding::kProcesses),
                                      std::pair(kMaxSeries, LabelFolding::kServices)}) {
    if (timeline_.series.size() < room || timeline_.series.contains(key)) break;
    key = FoldSpelt(key, further);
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
