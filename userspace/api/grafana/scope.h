#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/api/profile_source.h"

namespace everflame {

// The id of a sample type: its series' name, sample type and unit, and period type and unit.
std::string GrafanaId(const Profile::ValueType& type);

// __profile_type__, __name__ and the other labels that stand for an id and its parts.
Timeline::Labels LabelsOfGrafanaId(std::string_view id);

// Where that type is among the recorded ones. Nothing for one that could have been recorded.
absl::StatusOr<std::optional<size_t>> FindGrafanaId(
    std::string_view id, const std::vector<Profile::ValueType>& recorded);

// What one of Grafana's requests is about.
struct QuerierScope {
  // `selector` may start with a type's id. A time of 0 leaves that end of the range open.
  static absl::StatusOr<QuerierScope> Parse(std::string_view selector, int64_t start_unix_ms,
                                            int64_t end_unix_ms);

  bool Includes(std::string_view type_id) const;

  ProfileQuery query;  // Without the conditions on the type, for which samples have no labels.
  std::vector<Selector::Matcher> type_matchers;
};

}  // namespace everflame
