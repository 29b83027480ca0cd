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
    std::erase_if(labels, [&](const auto& label) {
      return std::find(group_by.begin(), group_by.end(), label.first) == group_by.end();
    });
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
    for (const auto& [name, value] : series.labels) {
      querier::LabelPair& label = *out.add_labels();
      label.set_name(name);
      label.set_value(value);
    }
    for (const auto& [unix_ms, value] : series.points) {
      querier::Point& point = *out.add_points();
      point.set_value(value);
      point.set_timestamp(unix_ms);
    }
  }
  return absl::OkStatus();
}

}  // namespace everflame
