#pragma once

#include "userspace/server/http_server.h"
#include "userspace/server/profile_source.h"
#include "userspace/server/time_range.h"

namespace everflame {

// The range that an answer really covers, in RFC 3339. Absent if it has no data.
constexpr const char* kCoveredFromHeader = "X-Everflame-From";
constexpr const char* kCoveredToHeader = "X-Everflame-To";

// Reads `from`, `to`, `selector`, `labels` and `local`.
absl::StatusOr<ProfileQuery> ParseProfileQuery(const HttpRequest& request);

// Names with commas between them.
absl::StatusOr<std::vector<std::string>> LabelListParameter(const HttpRequest& request,
                                                            const std::string& name);

// `own` names, with spaces between them, what the route takes beyond the range and the selector.
absl::Status RefuseUnknownParameters(const HttpRequest& request, std::string_view own);

std::string ListPeers(const std::vector<std::string>& peers, std::string_view separator = ",");

template <typename Result>
HttpResponse WithCoverage(HttpResponse response, const Result& result) {
  if (result.covered_to_unix_ns != 0) {
    response.headers[kCoveredFromHeader] = FormatTime(result.covered_from_unix_ns);
    response.headers[kCoveredToHeader] = FormatTime(result.covered_to_unix_ns);
  }
  if (!result.missing_peers.empty()) {
    response.headers[kMissingPeersHeader] = ListPeers(result.missing_peers);
  }
  return response;
}

// /api/v1/profile, /report, /timeline, /targets and /threads.
void AddHistoryRoutes(HttpServer& server, ProfileSource& source);

}  // namespace everflame
