#include "userspace/profile/view/negative_values.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "userspace/profile/view/call_paths.h"

namespace everflame {
namespace {

// For each row, the index of the first one that equals it.
template <typename Row>
std::vector<Profile::Id> FirstEqualRows(const std::vector<Row>& rows) {
  absl::flat_hash_map<Row, Profile::Id> firsts;
  std::vector<Profile::Id> ids;
  ids.reserve(rows.size());
  for (const Row& row : rows) ids.push_back(firsts.try_emplace(row, ids.size()).first->second);
  return ids;
}

// The two sides were sampled at different addresses, and `-diff_base` labels one of them.
void CancelOut(Profile& profile) {
  const FunctionNames names =
      SortFunctionNames(profile, [](std::string_view name) { return std::string(name); });
  const std::vector<Profile::Id> paths =
      FirstEqualRows(ExpandStacks(profile, [&](const auto&, const Profile::Line& line) {
        return names.by_function[line.function];
      }));
  std::vector<std::vector<std::tuple<Profile::StringId, Profile::StringId, int64_t>>> label_rows;
  for (Profile::LabelSet& set : profile.label_sets) {
    std::erase_if(set,
                  [&](const auto& label) { return profile.strings[label.key] == "pprof::base"; });
    auto& row = label_rows.emplace_back();
    for (const Profile::Label& label : set) row.emplace_back(label.key, label.text, label.number);
  }
  const std::vector<Profile::Id> labels = FirstEqualRows(label_rows);

  absl::flat_hash_map<std::pair<Profile::Id, Profile::Id>, size_t> places;
  std::vector<Profile::Sample> sums;
  for (const Profile::Sample& sample : profile.samples) {
    const std::pair key(paths[sample.stack], labels[sample.labels]);
    const auto [place, is_new] = places.try_emplace(key, sums.size());
    if (is_new) sums.push_back({key.first, key.second, Profile::Values(sample.values.size())});
    Profile::Values& sum = sums[place->second].values;
    for (size_t i = 0; i < sum.size(); ++i) sum[i] = SaturatingAdd(sum[i], sample.values[i]);
  }
  profile.samples = std::move(sums);
  profile.has_all_moments = false;
}

}  // namespace

bool HasNegativeValues(const Profile& profile) {
  return std::ranges::any_of(profile.samples, [](const Profile::Sample& sample) {
    return std::ranges::any_of(sample.values, [](int64_t value) { return value < 0; });
  });
}

Profile IncreasesOf(Profile difference) {
  CancelOut(difference);
  std::vector<std::string> totals;
  for (size_t type = 0; type < difference.types.size(); ++type) {
    int64_t up = 0;
    int64_t down = 0;
    for (Profile::Sample& sample : difference.samples) {
      int64_t& value = sample.values[type];
      int64_t& total = value < 0 ? down : up;
      total = SaturatingAdd(total, value);
      value = std::max<int64_t>(value, 0);
    }
    const auto& [name, unit, is_level] = difference.types[type];
    totals.push_back(fmt::format("{} {:+} ({:+}, {}){}", name, up + down, up, down,
                                 unit == "count" ? "" : " " + unit));
  }
  std::erase_if(difference.samples, [](const Profile::Sample& sample) {
    return std::ranges::all_of(sample.values, [](int64_t value) { return value == 0; });
  });
  difference.comments.insert(
      difference.comments.begin(),
      fmt::format("Negative values are left out: this is a difference, and only its increases are "
                  "shown. Net totals: {}.",
                  fmt::join(totals, "; ")));
  return difference;
}

}  // namespace everflame
