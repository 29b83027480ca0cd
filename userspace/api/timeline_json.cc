#include "userspace/api/timeline_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "userspace/api/time_range.h"
#include "userspace/base/clock.h"
#include "userspace/base/json_nesting.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/input_limits.h"
#include "userspace/profile/schema.h"
#include "userspace/render/schema_json.h"

namespace everflame {
namespace {

absl::Status MalformedTimeline() {
  return InvalidInput("the answer is not a timeline; check that the peer is an Everflame agent");
}

absl::StatusOr<int64_t> ReadCoveredTime(const nlohmann::json& time) {
  if (time.is_null()) return 0;
  return ParseTime(time.get<std::string>(), 0);
}

// The library would cast any number, such as 1e300.
bool FitsInt64(const nlohmann::json& number) {
  return number.is_number_unsigned() ? std::in_range<int64_t>(number.get<uint64_t>())
                                     : number.is_number_integer();
}

absl::StatusOr<std::vector<int64_t>> ReadNumbers(const nlohmann::json& list, size_t count) {
  if (list.size() != count || !std::all_of(list.begin(), list.end(), FitsInt64)) {
    return MalformedTimeline();
  }
  return list.get<std::vector<int64_t>>();
}

constexpr std::pair<const char*, std::string StallMark::*> kMarkTexts[] = {
    {"thread", &StallMark::thread},
    {"process", &StallMark::process},
    {"service_name", &StallMark::service_name},
    {"state", &StallMark::state},
    {"function", &StallMark::function},
    {"selector", &StallMark::selector}};

StallMark ReadMark(const nlohmann::json& json) {
  StallMark mark{json.at("start_unix_seconds").get<double>(), json.at("seconds").get<double>()};
  for (const auto& [name, member] : kMarkTexts) {
    mark.*member = Utf8Prefix(json.at(name).get<std::string>(), Selector::kMaxBytes);
  }
  if (FitsInt64(json.at("pid"))) mark.pid = json.at("pid").get<int64_t>();
  return mark;
}

void WriteMark(const StallMark& mark, JsonWriter& json) {
  json.Member("start_unix_seconds", mark.start_unix_seconds).Member("seconds", mark.seconds);
  json.Member("pid", mark.pid);
  for (const auto& [name, member] : kMarkTexts) json.Member(name, mark.*member);
}

// Throws if a field is missing or of another kind.
absl::StatusOr<TimelineResult> ReadTimeline(const nlohmann::json& json) {
  TimelineResult result;
  ASSIGN_OR_RETURN(result.covered.from_ns, ReadCoveredTime(json.at("from")));
  ASSIGN_OR_RETURN(result.covered.to_ns, ReadCoveredTime(json.at("to")));
  json.at("missing_peers").get_to(result.missing_peers);
  std::vector<Profile::ValueType>& types = result.timeline.types;
  if (json.at("types").size() > kMaxProfileTypes) return MalformedTimeline();
  for (const nlohmann::json& type : json.at("types")) {
    types.push_back({type.at("name").get<std::string>(), type.at("unit").get<std::string>(),
                     type.value("level", false)});
  }
  for (const nlohmann::json& label : json.value("label_types", nlohmann::json::array())) {
    const std::optional<Profile::LabelType> type = schema::ParseLabelType(
        label.at("name").get<std::string>(), label.at("scope").get<std::string>(),
        label.at("cardinality").get<std::string>());
    if (type) schema::AddLabelTypes({&*type, 1}, result.timeline.label_types);
  }
  for (const nlohmann::json& series : json.at("series")) {
    Timeline::Points& points = result.timeline.series[series.at("labels").get<Timeline::Labels>()];
    for (const nlohmann::json& point : series.at("points")) {
      ASSIGN_OR_RETURN(const std::vector<int64_t> numbers, ReadNumbers(point, types.size() + 1));
      points[numbers.front()].assign(numbers.begin() + 1, numbers.end());
    }
  }
  for (const nlohmann::json& step : json.at("recorded")) {
    ASSIGN_OR_RETURN(const std::vector<int64_t> numbers, ReadNumbers(step, 3));
    if (numbers[1] < 0 || numbers[2] < 1) return MalformedTimeline();
    result.timeline.recorded[numbers[0]] = {numbers[1], numbers[2]};
  }
  StallMarks marks;
  for (const nlohmann::json& mark : json.value("stalls", nlohmann::json::array())) {
    marks.push_back(ReadMark(mark));
  }
  AddMarks(marks, result.stalls);
  return result;
}

std::optional<std::string> CoveredTimeText(int64_t unix_ns) {
  return unix_ns == 0 ? std::nullopt : std::optional(FormatTime(unix_ns));
}

void WriteLabelType(const Profile::LabelType& type, JsonWriter& json) {
  json.Member("name", type.name);
  json.Member("scope", schema::kScopeNames[static_cast<size_t>(type.scope)]);
  json.Member("cardinality", schema::kCardinalityNames[static_cast<size_t>(type.cardinality)]);
}

}  // namespace

void WriteCoverage(const TimelineResult& result, JsonWriter& json) {
  json.Member("from", CoveredTimeText(result.covered.from_ns))
      .Member("to", CoveredTimeText(result.covered.to_ns))
      .Member("recorded_seconds", ToSeconds(result.RecordedNs()))
      .Member("agents", std::max<size_t>(result.recorded_ns.size(), 1))
      .Member("missing_peers", result.missing_peers);
}

std::string TimelineToJson(const TimelineResult& result, std::optional<int64_t> rate_step_ns) {
  const Timeline& timeline = result.timeline;
  JsonWriter json;
  WriteCoverage(result, json.Object());
  WriteTypes(timeline.types, json);
  if (!timeline.label_types.empty())
    json.Objects("label_types", timeline.label_types, WriteLabelType);
  json.Objects("stalls", result.stalls, WriteMark).Array("recorded");
  for (const auto& [end_unix_ns, step] : timeline.recorded) {
    json.Array().Value(end_unix_ns).Value(step.ns).Value(step.agents).End();
  }
  json.End().Array("series");
  for (const auto& [labels, points] : timeline.series) {
    json.Object().Member("labels", labels).Array("points");
    for (const auto& [end_unix_ns, values] : points) {
      json.Array().Value(end_unix_ns);
      for (size_t i = 0; i < values.size(); ++i) {
        if (rate_step_ns && !timeline.types[i].is_level) {
          json.Raw(
              fmt::format("{:.10g}", static_cast<double>(values[i]) / ToSeconds(*rate_step_ns)));
        } else {
          json.Value(values[i]);
        }
      }
      json.End();
    }
    json.End().End();
  }
  return json.End().End().Take();
}

absl::StatusOr<TimelineResult> TimelineFromJson(std::string_view text) {
  if (JsonNestsTooDeeply(text)) return MalformedTimeline();
  try {
    return ReadTimeline(nlohmann::json::parse(text));
  } catch (const nlohmann::json::exception&) {
    return MalformedTimeline();
  }
}

}  // namespace everflame
