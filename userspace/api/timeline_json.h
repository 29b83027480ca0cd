#pragma once

#include <string>
#include <string_view>

#include "userspace/api/profile_source.h"
#include "userspace/base/json_writer.h"

namespace everflame {

// The body of GET /api/v1/timeline?from=&to=&step=&selector=&labels=&local=, where `step` is a
// duration such as "15s" or "1500ms". With `rate_step_ns`, the points are whole steps of that
// length, and all but levels are written per second.
std::string TimelineToJson(const TimelineResult& result, std::optional<int64_t> rate_step_ns = {});
// Reads a peer's, which is untrusted.
absl::StatusOr<TimelineResult> TimelineFromJson(std::string_view text);

// The members "from", "to", "recorded_seconds", "agents" and "missing_peers", with which every
// response about the past begins.
void WriteCoverage(const TimelineResult& result, JsonWriter& json);

}  // namespace everflame
