#include "userspace/profile/view/timeline.h"

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/profile/scale.h"
#include "userspace/profile/schema.h"

namespace everflame {

size_t Timeline::FindOrAddType(const Profile::ValueType& type) {
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i].name == type.name) return i;
  }
  types.push_back(type);
  for (auto& [labels, points] : series) {
    for (auto& [end_unix_ns, values] : points) values.resize(types.size());
  }
  return types.size() - 1;
}

void Timeline::Add(const Timeline& other, const Labels& own_labels) {
  schema::AddLabelTypes(other.label_types, label_types);
  std::vector<size_t> columns;
  columns.reserve(other.types.size());
  for (const Profile::ValueType& type : other.types) columns.push_back(FindOrAddType(type));
  for (const auto& [labels, points] : other.series) {
    Labels all_labels = labels;
    all_labels.insert(own_labels.begin(), own_labels.end());
    Points& sums = series[std::move(all_labels)];
    for (const auto& [end_unix_ns, values] : points) {
      Profile::Values& sum = sums[end_unix_ns];
      sum.resize(types.size());
      for (size_t i = 0; i < columns.size(); ++i) {
        sum[columns[i]] = SaturatingAdd(sum[columns[i]], values[i]);
      }
    }
  }
  for (const auto& [end_unix_ns, more] : other.recorded) {
    Recorded& sum = recorded.try_emplace(end_unix_ns, Recorded{.agents = 0}).first->second;
    sum = {std::max(sum.ns, more.ns), SaturatingAdd(sum.agents, more.agents)};
  }
}

void Timeline::ScaleToWholeSteps(int64_t step_ns, int64_t first_end_unix_ns) {
  // The rate of a mere sliver would be made of rounding.
  const int64_t least_ns = std::clamp<int64_t>(step_ns / 100, 1, 100 * kMillisecond);
  for (auto& [labels, points] : series) {
    for (auto point = points.lower_bound(first_end_unix_ns); point != points.end();) {
      const auto step = recorded.find(point->first);
      if (step == recorded.end() || step->second.ns < least_ns) {
        point = points.erase(point);
        continue;
      }
      const int64_t recorded_ns = step->second.ns;
      Profile::Values& values = point->second;
      for (size_t i = 0; i < values.size(); ++i) {
        if (!types[i].is_level) values[i] = Scale(values[i], step_ns, recorded_ns, recorded_ns / 2);
      }
      ++point;
    }
  }
  std::erase_if(recorded, [&](const auto& step) {
    return step.first >= first_end_unix_ns && step.second.ns < least_ns;
  });
}

int64_t Timeline::RecordedNs() const {
  int64_t sum = 0;
  for (const auto& [end_unix_ns, step] : recorded) sum = SaturatingAdd(sum, step.ns);
  return sum;
}

}  // namespace everflame
