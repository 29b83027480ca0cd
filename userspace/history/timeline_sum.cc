#include "userspace/history/timeline_sum.h"

#include <algorithm>

#include "userspace/history/label_folding.h"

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

int64_t TimelineSum::StepOf(int64_t unix_ns) const {
  return (std::clamp(unix_ns, range_.from_ns, range_.to_ns - 1) - range_.from_ns) / step_ns_;
}

absl::Status TimelineSum::Add(const Piece& piece, const Profile& totals,
                              const SampleFilter& filter) {
  for (const Profile::ValueType& type : totals.types) timeline_.FindOrAddType(type);
  BoundedSum sum(timeline_.types, {SIZE_MAX / 2, SIZE_MAX});  // One piece is bounded already.
  sum.Add(totals, filter);
  const Profile selected = std::move(sum).Build();
  for (const Profile::Sample& sample : selected.samples) {
    Spread(piece, sample.values, SeriesFor(selected, selected.label_sets[sample.labels]));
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

// Each step gets what is due by its end less what earlier ones got, so rounding loses nothing.
void TimelineSum::Spread(const Piece& piece, const Profile::Values& values,
                         Timeline::Points& points) {
  const int64_t last_step = StepOf(std::max(piece.start_unix_ns, piece.end_unix_ns - 1));
  Profile::Values given(values.size());
  for (int64_t step = StepOf(piece.start_unix_ns); step <= last_step; ++step) {
    const int64_t end_unix_ns = range_.from_ns + (step + 1) * step_ns_;
    const auto [point, is_new] = points.try_emplace(end_unix_ns, values.size());
    points_ += is_new ? 1 : 0;
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t due =
          step == last_step
              ? values[i]
              : static_cast<int64_t>(static_cast<__int128_t>(values[i]) *
                                     (end_unix_ns - piece.start_unix_ns) / piece.length_ns());
      point->second[i] = SaturatingAdd(point->second[i], due - given[i]);
      given[i] = due;
    }
  }
}

}  // namespace everflame
