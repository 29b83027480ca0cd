#include "userspace/api/timeline_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "userspace/api/time_range.h"
#include "userspace/base/clock.h"
#include "userspace/base/json_nesting.h"
#include "userspace/base/json_text.h"
#include "userspace/profile/codec/input_limits.h"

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

// Throws if a field is missing or of another kind.
absl::StatusOr<TimelineResult> ReadTimeline(const nlohmann::json& json) {
  TimelineResult result;
  ASSIGN_OR_RETURN(result.covered.from_ns, ReadCoveredTime(json.at("from")));
  ASSIGN_OR_RETURN(result.covered.to_ns, ReadCoveredTime(json.at("to")));
  json.at("missing_peers").get_to(result.missing_peers);
  std::vector<Profile::ValueType>& types = result.timeline.types;
  if (json.at("types").size() > kMaxProfileTypes) return MalformedTimeline();
  for (const nlohmann::json& type : json.at("types")) {
    types.push_back({type.at("name").get<std::string>(), type.at("unit").get<std::string>()});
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
  return result;
}

std::string CoveredTimeJson(int64_t unix_ns) {
  return unix_ns == 0 ? "null" : JsonString(FormatTime(unix_ns));
}

}  // namespace

void AppendJsonItem(std::string& list, std::string_view item) {
  if (list.back() != '[' && list.back() != '{') list += ',';
  list += item;
}

std::string CoverageJson(const TimelineResult& result) {
  return fmt::format(R"("from":{},"to":{},"recorded_seconds":{},"agents":{},"missing_peers":{})",
                     CoveredTimeJson(result.covered.from_ns), CoveredTimeJson(result.covered.to_ns),
                     ToSeconds(result.RecordedNs()), std::max<size_t>(result.recorded_ns.size(), 1),
                     JsonStrings(result.missing_peers));
}

// Written as text, because a tree of JSON values takes ten times the memory.
std::string TimelineToJson(const TimelineResult& result, std::optional<int64_t> rate_step_ns) {
  std::string out = "{" + CoverageJson(result) + R"(,"types":[)";
  for (const Profile::ValueType& type : result.timeline.types) {
    AppendJsonItem(out, fmt::format(R"({{"name":{},"unit":{}}})", JsonString(type.name),
                                    JsonString(type.unit)));
  }
  out += R"(],"recorded":[)";
  for (const auto& [end_unix_ns, step] : result.timeline.recorded) {
    AppendJsonItem(out, fmt::format("[{},{},{}]", end_unix_ns, step.ns, step.agents));
  }
  out += R"(],"series":[)";
  for (const auto& [labels, points] : result.timeline.series) {
    AppendJsonItem(out, R"({"labels":{)");
    for (const auto& [key, value] : labels) {
      AppendJsonItem(out, JsonString(key) + ":" + JsonString(value));
    }
    out += R"(},"points":[)";
    for (const auto& [end_unix_ns, values] : points) {
      AppendJsonItem(out, "[" + std::to_string(end_unix_ns));
      for (const int64_t value : values) {
        AppendJsonItem(out, rate_step_ns ? fmt::format("{:.10g}", static_cast<double>(value) /
                                                                      ToSeconds(*rate_step_ns))
                                         : std::to_string(value));
      }
      out += ']';
    }
    out += "]}";
  }
  return out + "]}";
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
