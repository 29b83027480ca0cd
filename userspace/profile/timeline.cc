#include "userspace/profile/timeline.h"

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

void Timeline::Add(const Timeline& other) {
  std::vector<size_t> columns;
  columns.reserve(other.types.size());
  for (const Profile::ValueType& type : other.types) columns.push_back(FindOrAddType(type));
  for (const auto& [labels, points] : other.series) {
    Points& sums = series[labels];
    for (const auto& [end_unix_ns, values] : points) {
      Profile::Values& sum = sums[end_unix_ns];
      sum.resize(types.size());
      for (size_t i = 0; i < columns.size(); ++i) {
        sum[columns[i]] = SaturatingAdd(sum[columns[i]], values[i]);
      }
    }
  }
}

}  // namespace everflame
