#include "userspace/api/grafana/scope.h"

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// Grafana takes units and rates from these ids.
constexpr GrafanaType kGrafanaTypes[] = {
    {names::kCpu, "process_cpu:cpu:nanoseconds:cpu:nanoseconds"},
    {names::kSamples, "process_cpu:samples:count:cpu:nanoseconds"},
    {names::kOffCpu, "off_cpu:off_cpu:nanoseconds::"},
    {names::kWall, "wall:wall:nanoseconds:cpu:nanoseconds"},
    {names::kAllocSpace, "memory:alloc_space:bytes:space:bytes"}};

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

absl::StatusOr<const GrafanaType*> GrafanaType::Find(std::string_view id) {
  std::string known;
  for (const GrafanaType& type : kGrafanaTypes) {
    if (type.id == id) return &type;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", type.id);
  }
  return InvalidInput("unknown profile type \"{}\"; choose from {}", ToPrintable(id.substr(0, 100)),
                      known);
}

std::map<std::string, std::string> GrafanaType::Labels() const {
  std::map<std::string, std::string> labels{{"__profile_type__", std::string(id)}};
  std::string_view parts = id;
  for (const char* name :
       {"__name__", "__type__", "__unit__", "__period_type__", "__period_unit__"}) {
    if (const std::string_view part = TakeUntil(parts, ':'); !part.empty()) labels[name] = part;
  }
  return labels;
}

std::vector<const GrafanaType*> GrafanaTypesAmong(const std::vector<Profile::ValueType>& types) {
  std::vector<const GrafanaType*> found;
  for (const GrafanaType& type : kGrafanaTypes) {
    if (std::any_of(types.begin(), types.end(),
                    [&](const auto& each) { return each.name == type.own_name; })) {
      found.push_back(&type);
    }
  }
  return found;
}

absl::StatusOr<QuerierScope> QuerierScope::Parse(std::string_view selector, int64_t start_unix_ms,
                                                 int64_t end_unix_ms) {
  QuerierScope scope;
  RETURN_IF_ERROR(SetQueryRange(start_unix_ms, end_unix_ms, scope.query));
  const std::string_view front = selector.substr(0, selector.find('{'));
  if (front.find_first_of("=~") == std::string_view::npos && !Trim(front).empty()) {
    ASSIGN_OR_RETURN(const GrafanaType* type, GrafanaType::Find(Trim(front)));
    scope.type_matchers.push_back({.label = "__profile_type__", .value = std::string(type->id)});
    selector.remove_prefix(front.size());
  }
  ASSIGN_OR_RETURN(const Selector all, Selector::Parse(selector));
  const auto type_labels = kGrafanaTypes[0].Labels();
  std::string& text = scope.query.selector_text;
  for (const Selector::Matcher& matcher : all.matchers()) {
    if (type_labels.contains(matcher.label)) {
      scope.type_matchers.push_back(matcher);
    } else {
      text += (text.empty() ? "" : ",") + matcher.ToString();
    }
  }
  ASSIGN_OR_RETURN(scope.query.selector, Selector::Parse(text));
  return scope;
}

bool QuerierScope::Includes(const GrafanaType& type) const {
  auto labels = type.Labels();
  return std::all_of(type_matchers.begin(), type_matchers.end(),
                     [&](const auto& matcher) { return matcher.Matches(labels[matcher.label]); });
}

}  // namespace everflame
