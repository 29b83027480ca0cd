#pragma once

#include <string>
#include <string_view>

#include "userspace/server/profile_source.h"

namespace everflame {

// The body of GET /api/v1/timeline?from=&to=&step=&selector=&labels=&local=, where `step` is a
// duration such as "15s" or "1500ms".
std::string TimelineToJson(const TimelineResult& result);
// Reads a peer's, which is untrusted.
absl::StatusOr<TimelineResult> TimelineFromJson(std::string_view text);

}  // namespace everflame
