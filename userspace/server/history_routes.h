#pragma once

#include "userspace/server/http_server.h"
#include "userspace/server/profile_source.h"

namespace everflame {

// The range that an answer really covers, in RFC 3339. Absent if it has no data.
constexpr const char* kCoveredFromHeader = "X-Everflame-From";
constexpr const char* kCoveredToHeader = "X-Everflame-To";

// Reads `from`, `to`, `selector`, `labels` and `local`.
absl::StatusOr<ProfileQuery> ParseProfileQuery(const HttpRequest& request);

// /api/v1/profile, /timeline, /targets and /threads.
void AddHistoryRoutes(HttpServer& server, ProfileSource& source);

}  // namespace everflame
