#include "userspace/profile/codec/folded.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "userspace/base/text.h"
#include "userspace/profile/codec/folded_line.h"
#include "userspace/profile/fractions.h"
#include "userspace/profile/view/call_paths.h"

namespace everflame {
namespace {

// The format has no escapes, and its text often goes to a terminal.
std::string FoldedName(std::string_view name) {
  std::string folded = ToPrintable(Trim(name));
  std::replace(folded.begin(), folded.end(), ';', ':');
  if (WithoutByteOrderMark(folded) != folded) folded.replace(0, 3, "\\ufeff");
  return folded.empty() ? "[unknown]" : folded;
}

using WeightedPath = std::pair<CallPath, int64_t>;

// Distinct and sorted.
std::vector<WeightedPath> SumByPath(const Profile& profile, const FunctionNames& function_names) {
  std::vector<CallPath> paths = ExpandStacks(profile, [&](const auto&, const Profile::Line& line) {
    return function_names.by_function[line.function];
  });
  std::vector<WeightedPath> all;
  all.reserve(paths.size());
  for (CallPath& path : paths) all.emplace_back(std::move(path), 0);
  for (const Profile::Sample& sample : profile.samples) {
    int64_t& sum = all[sample.stack].second;
    sum = SaturatingAdd(sum, sample.values[profile.default_type]);
  }
  std::sort(all.begin(), all.end());

  std::vector<WeightedPath> distinct;
  for (WeightedPath& each : all) {
    if (!distinct.empty() && distinct.back().first == each.first) {
      distinct.back().second = SaturatingAdd(distinct.back().second, each.second);
    } else {
      distinct.push_back(std::move(each));
    }
  }
  return distinct;
}

std::string DecimalText(int64_t value, int64_t per_count) {
  if (value % per_count == 0) return std::to_string(value / per_count);
  // Adding `per_count` keeps the leading zeros.
  const std::string digits = std::to_string(std::abs(value % per_count) + per_count);
  return fmt::format("{}{}.{}", value < 0 ? "-" : "", std::abs(value / per_count),
                     digits.substr(1, digits.find_last_not_of('0')));
}

}  // namespace

TextParts FoldedParts(const Profile& profile) {
  if (profile.types.empty()) return [](std::string&) { return false; };
  const std::string& unit = profile.types[profile.default_type].unit;
  FunctionNames function_names = SortFunctionNames(profile, FoldedName);
  std::vector<WeightedPath> paths = SumByPath(profile, function_names);
  return [in_ns = unit == "nanoseconds", per_count = FractionUnitOf(unit).per_count,
          spelt = std::move(function_names.sorted), paths = std::move(paths),
          next = size_t{0}](std::string& text) mutable {
    if (next == paths.size()) return false;
    const auto& [path, sum] = paths[next++];
    const int64_t value = in_ns ? SaturatingAdd(sum, sum < 0 ? -500 : 500) / 1000 : sum;
    if (value == 0) return true;
    const size_t start = text.size();
    if (path.empty()) text += "[no stack];";
    for (const uint32_t name : path) text.append(spelt[name]).push_back(';');
    // Here and in flamegraph.pl, "worker 7 120" would be read as two counts.
    if (path.empty() || !EndsInFoldedCount(spelt[path.back()])) text.pop_back();
    text.append(" ").append(DecimalText(value, per_count)).push_back('\n');
    if (IsFoldedComment(std::string_view(text).substr(start))) text.replace(start, 1, "\\x23");
    return true;
  };
}

std::string EncodeFolded(const Profile& profile) { return JoinParts(FoldedParts(profile)); }

}  // namespace everflame
