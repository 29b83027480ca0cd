#include "userspace/api/capture_json.h"

#include <absl/time/time.h>

#include <nlohmann/json.hpp>
#include <set>

#include "userspace/base/json_writer.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"

namespace everflame {
namespace {

using CaptureJson = nlohmann::ordered_json;

constexpr std::string_view kCaptureExample =
    R"({"selector": "{process=\"java\"}", "duration": "30s", "frequency": 499})";

absl::StatusOr<CaptureJson> ParseCaptureObject(std::string_view text) {
  constexpr int kMaxNesting = 2;
  std::set<std::string> keys;
  absl::Status fault;
  const auto check = [&](int depth, CaptureJson::parse_event_t event, const CaptureJson& value) {
    if (depth > kMaxNesting) {
      fault.Update(
          InvalidInput("the body is nested too deeply; send one like {}", kCaptureExample));
    } else if (event == CaptureJson::parse_event_t::key && depth == 1 &&
               !keys.insert(value.get<std::string>()).second) {
      fault.Update(InvalidInput("the key {} is given twice; keep one", value.dump()));
    }
    return fault.ok();
  };
  CaptureJson object = CaptureJson::parse(text, check, /*allow_exceptions=*/false);
  RETURN_IF_ERROR(fault);
  if (object.is_object()) return object;
  return InvalidInput("the body is not a JSON object; send one like {}", kCaptureExample);
}

absl::StatusOr<int> ReadWholeNumber(const std::string& key, const CaptureJson& value) {
  if (!value.is_number_integer()) return InvalidInput("{} must be a whole number, unquoted", key);
  // What does not fit is over any limit, and the service says what the limit is.
  return static_cast<int>(std::clamp(value.get<double>(), -1e9, 1e9));
}

absl::StatusOr<int64_t> ReadCaptureDuration(const CaptureJson& value) {
  if (value.is_number()) {
    return static_cast<int64_t>(std::clamp(value.get<double>(), -1e9, 1e9) * kSecond);
  }
  if (!value.is_string()) return InvalidInput(R"(duration must be seconds, or text like "30s")");
  absl::StatusOr<int64_t> duration_ns = ParseDuration(value.get_ref<const std::string&>());
  if (duration_ns.ok()) return duration_ns;
  return InvalidInput("duration: {}", Message(duration_ns.status()));
}

absl::StatusOr<std::vector<std::string>> ReadCaptureEvents(const CaptureJson& value) {
  std::vector<std::string> events;
  if (value.is_string()) {
    for (const std::string_view event : Split(value.get_ref<const std::string&>(), ',')) {
      events.emplace_back(Trim(event));
    }
    return events;
  }
  if (value.is_array() && std::all_of(value.begin(), value.end(),
                                      [](const CaptureJson& item) { return item.is_string(); })) {
    return value.get<std::vector<std::string>>();
  }
  return InvalidInput(R"(events must be a list of names, like ["cpu", "offcpu", "alloc"])");
}

absl::Status ReadCaptureField(const std::string& key, const CaptureJson& value,
                              CaptureRequest& request) {
  if (key == "selector") {
    if (!value.is_string()) return InvalidInput("selector must be text, as in {}", kCaptureExample);
    request.selector = value.get<std::string>();
  } else if (key == "duration") {
    ASSIGN_OR_RETURN(request.duration_ns, ReadCaptureDuration(value));
  } else if (key == "frequency") {
    ASSIGN_OR_RETURN(request.frequency_hz, ReadWholeNumber(key, value));
  } else if (key == "max_depth") {
    ASSIGN_OR_RETURN(request.max_depth, ReadWholeNumber(key, value));
  } else if (key == "events") {
    ASSIGN_OR_RETURN(request.events, ReadCaptureEvents(value));
  } else if (key == "local_only") {
    if (!value.is_boolean()) return InvalidInput("local_only must be true or false");
    request.local_only = value.get<bool>();
  } else {
    return InvalidInput(
        "unknown key '{}'; a capture takes selector, duration, frequency, max_depth, events and "
        "local_only",
        ToPrintable(key.substr(0, 64)));
  }
  return absl::OkStatus();
}

std::string CaptureTime(int64_t unix_ns) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixNanos(unix_ns),
                          absl::UTCTimeZone());
}

void WriteCapture(const CaptureStatus& status, JsonWriter& json) {
  const CaptureRequest& request = status.request;
  const std::string_view state = status.state == CaptureState::kRunning ? "running"
                                 : status.state == CaptureState::kDone  ? "done"
                                                                        : "failed";
  json.Member("id", status.id)
      .Member("status", state)
      .Member("selector", request.selector)
      .Member("duration", fmt::format("{}s", ToSeconds(request.duration_ns)))
      .Member("frequency", request.frequency_hz)
      .Member("max_depth", request.max_depth)
      .Member("events", request.events)
      .Member("started", CaptureTime(status.start_unix_ns));
  if (status.expiry_unix_ns != 0) json.Member("expires", CaptureTime(status.expiry_unix_ns));
  json.MemberIfAny("error", status.error).MemberIfAny("warning", status.warning);
  json.MemberIfAny("part_of", request.part_of);
  if (status.missing_peers.empty()) return;
  json.Array("missing_peers");
  for (const auto& [peer, reason] : status.missing_peers) json.Value(peer);
  json.End().Member("missing_reasons", status.missing_peers);
}

}  // namespace

absl::StatusOr<CaptureRequest> ParseCaptureRequest(std::string_view json) {
  ASSIGN_OR_RETURN(const CaptureJson object, ParseCaptureObject(json));
  CaptureRequest request;
  for (auto field = object.begin(); field != object.end(); ++field) {
    RETURN_IF_ERROR(ReadCaptureField(field.key(), field.value(), request));
  }
  return request;
}

std::string CaptureStatusJson(const CaptureStatus& status) {
  JsonWriter json;
  WriteCapture(status, json.Object());
  return json.End().Take() + "\n";
}

std::string CaptureListJson(const std::vector<CaptureStatus>& statuses) {
  std::vector<CaptureStatus> own;
  std::vector<CaptureStatus> parts;
  for (const CaptureStatus& status : statuses) {
    (status.request.part_of.empty() ? own : parts).push_back(status);
  }
  JsonWriter json;
  json.Object().Objects("captures", own, WriteCapture);
  if (!parts.empty()) json.Objects("parts", parts, WriteCapture);
  return json.End().Take() + "\n";
}

}  // namespace everflame
