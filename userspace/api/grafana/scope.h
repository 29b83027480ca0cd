#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/api/profile_source.h"

namespace everflame {

// One of our sample types, as Grafana knows it.
struct GrafanaType {
  static absl::StatusOr<const GrafanaType*> Find(std::string_view id);

  // __profile_type__, __name__ and the other labels that stand for the id and its parts.
  std::map<std::string, std::string> Labels() const;

  std::string_view own_name;
  std::string_view id;  // Name, sample type, sample unit, period type and period unit.
};

// Those of `types` that Grafana is offered.
std::vector<const GrafanaType*> GrafanaTypesAmong(const std::vector<Profile::ValueType>& types);

// What one of Grafana's requests is about.
struct QuerierScope {
  // `selector` may start with a type's id. A time of 0 leaves that end of the range open.
  static absl::StatusOr<QuerierScope> Parse(std::string_view selector, int64_t start_unix_ms,
                                            int64_t end_unix_ms);

  bool Includes(const GrafanaType& type) const;

  ProfileQuery query;  // Without the conditions on the type, for which samples have no labels.
  std::vector<Selector::Matcher> type_matchers;
};

}  // namespace everflame
