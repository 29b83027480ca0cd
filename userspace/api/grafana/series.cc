#include "userspace/api/grafana/series.h"

#include <algorithm>

#include "userspace/api/grafana/scope.h"
#include "userspace/base/clock.h"

namespace everflame {
namespace {

constexpr size_t kMaxSeriesPoints = 250'000;

struct GroupedSeries {
  Timeline::Labels labels;
  std::map<int64_t, double> points;  // By Unix milliseconds.
  double total = 0;
};

// The largest first.
std::vector<GroupedSeries> GroupSeries(const Timeline& timeline, size_t column,
                                       const std::vector<std::string>& group_by) {
  const Timeline::Labels type_labels = LabelsOfGrafanaId(GrafanaId(timeline.types[column]));
  std::map<Timeline::Labels, GroupedSeries> groups;
  for (const auto& [own_labels, points] : timeline.series) {
    Timeline::Labels labels = type_labels;
    labels.insert(own_labels.begin(), own_labels.end());
    KeepLabels(labels, group_by);
    for (const auto& [unix_ns, values] : points) {
      if (column >= values.size() || values[column] <= 0) continue;
      GroupedSeries& group = groups[labels];
      group.points[unix_ns / kMillisecond] += static_cast<double>(values[column]);
      group.total += static_cast<double>(values[column]);
    }
  }
  std::vector<GroupedSeries> sorted;
  sorted.reserve(groups.size());
  for (auto& [labels, group] : groups) {
    group.labels = labels;
    sorted.push_back(std::move(group));
  }
  std::sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) {
    return std::tie(b.total, a.labels) < std::tie(a.total, b.labels);
  });
  return sorted;
}

}  // namespace

void KeepLabels(Timeline::Labels& labels, const std::vector<std::string>& names) {
  std::erase_if(labels,
                [&](const auto& label) { return std::ranges::count(names, label.first) == 0; });
}

void WriteLabels(const Timeline::Labels& labels,
                 google::protobuf::RepeatedPtrField<querier::LabelPair>& out) {
  for (const auto& [name, value] : labels) {
    querier::LabelPair& label = *out.Add();
    label.set_name(name);
    label.set_value(value);
  }
}

absl::Status WriteSeries(const Timeline& timeline, size_t column,
                         const std::vector<std::string>& group_by, int64_t limit,
                         querier::SelectSeriesResponse& response) {
  std::vector<GroupedSeries> all = GroupSeries(timeline, column, group_by);
  if (limit > 0 && limit < std::ssize(all)) all.resize(limit);
  size_t all_points = 0;
  for (const GroupedSeries& series : all) {
    all_points += series.points.size();
    if (all_points > kMaxSeriesPoints) {
      return InvalidInput("the response has more than {} points; set a limit on the series",
                          kMaxSeriesPoints);
    }
    querier::Series& out = *response.add_series();
    WriteLabels(series.labels, *out.mutable_labels());
    for (const auto& [unix_ms, value] : series.points) {
      querier::Point& point = *out.add_points();
      point.set_value(value);
      point.set_timestamp(unix_ms);
    }
  }
  return absl::OkStatus();
}

void AddNoteToLegend(const std::string& note, const std::vector<std::string>& group_by,
                     querier::SelectSeriesResponse& response) {
  auto& all = *response.mutable_series();
  // Clients expect a single series then.
  if (group_by.empty()) return WriteLabels({{"incomplete", note}}, *all[0].mutable_labels());
  querier::Series& added = *all.Add();
  WriteLabels({{group_by.front(), note}}, *added.mutable_labels());
  added.add_points()->set_timestamp(all[0].points().rbegin()->timestamp());
  // A long legend scrolls.
  std::rotate(all.pointer_begin(), all.pointer_end() - 1, all.pointer_end());
}

}  // namespace everflame
