#include "userspace/api/grafana/scope.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

constexpr const char* kIdLabel = "__profile_type__";
constexpr const char* kIdPartLabels[] = {"__name__", "__type__", "__unit__", "__period_type__",
                                         "__period_unit__"};

absl::Status SetQueryRange(int64_t start_ms, int64_t end_ms, ProfileQuery& query) {
  constexpr int64_t kDayMs = int64_t{24} * 3600 * 1000;
  constexpr int64_t kLongestMs = 366 * kDayMs;
  if (start_ms < 0 || end_ms < 0 || (end_ms != 0 && end_ms < start_ms)) {
    return InvalidInput("start and end must be Unix milliseconds, with start first");
  }
  // Nothing is recorded this late, and so any number fits in nanoseconds.
  const int64_t now_ms = UnixNs() / kMillisecond;
  start_ms = std::min(start_ms, now_ms + kDayMs);
  end_ms = std::max(end_ms == 0 ? now_ms : std::min(end_ms, now_ms + kDayMs), start_ms + 1);
  if (start_ms == 0) start_ms = std::max<int64_t>(end_ms - kLongestMs, 0);
  if (end_ms - start_ms > kLongestMs) return InvalidInput("choose a range of at most 366 days");
  query.from_unix_ns = start_ms * kMillisecond;
  query.to_unix_ns = end_ms * kMillisecond;
  return absl::OkStatus();
}

}  // namespace

std::string GrafanaId(const Profile::ValueType& type) {
  return schema::StoreTypeOf(type).GrafanaId();
}

Timeline::Labels LabelsOfGrafanaId(std::string_view id) {
  Timeline::Labels labels{{kIdLabel, std::string(id)}};
  for (const char* name : kIdPartLabels) {
    if (const std::string_view part = TakeUntil(id, ':'); !part.empty()) labels[name] = part;
  }
  return labels;
}

absl::StatusOr<std::optional<size_t>> FindGrafanaId(
    std::string_view id, const std::vector<Profile::ValueType>& recorded) {
  std::set<std::string> known;
  for (size_t column = 0; column < recorded.size(); ++column) {
    if (*known.insert(GrafanaId(recorded[column])).first == id) return column;
  }
  for (const schema::SampleType& type : schema::Types()) {
    if (*known.insert(GrafanaId(*schema::FindType(type.name))).first == id) return std::nullopt;
  }
  return InvalidInput("unknown profile type \"{}\"; choose from {}", ToPrintable(id.substr(0, 100)),
                      absl::StrJoin(known, ", "));
}

absl::StatusOr<QuerierScope> QuerierScope::Parse(std::string_view selector, int64_t start_unix_ms,
                                                 int64_t end_unix_ms) {
  QuerierScope scope;
  RETURN_IF_ERROR(SetQueryRange(start_unix_ms, end_unix_ms, scope.query));
  const std::string_view front = selector.substr(0, selector.find('{'));
  if (front.find_first_of("=~") == std::string_view::npos && !Trim(front).empty()) {
    if (std::ranges::count(front, ':') != std::ssize(kIdPartLabels) - 1) {
      return InvalidInput("only the id of a profile type may stand before a selector's braces");
    }
    scope.type_matchers.push_back({.label = kIdLabel, .value = std::string(Trim(front))});
    selector.remove_prefix(front.size());
  }
  ASSIGN_OR_RETURN(const Selector all, Selector::Parse(selector));
  std::string& text = scope.query.selector_text;
  for (const Selector::Matcher& matcher : all.matchers()) {
    if (matcher.label == kIdLabel || std::ranges::count(kIdPartLabels, matcher.label) != 0) {
      scope.type_matchers.push_back(matcher);
    } else {
      text += (text.empty() ? "" : ",") + matcher.ToString();
    }
  }
  ASSIGN_OR_RETURN(scope.query.selector, Selector::Parse(text));
  return scope;
}

bool QuerierScope::Includes(std::string_view type_id) const {
  Timeline::Labels labels = LabelsOfGrafanaId(type_id);
  return std::all_of(type_matchers.begin(), type_matchers.end(),
                     [&](const auto& matcher) { return matcher.Matches(labels[matcher.label]); });
}

}  // namespace everflame
