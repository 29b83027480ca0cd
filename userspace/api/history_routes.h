#pragma once

#include "userspace/api/profile_source.h"
#include "userspace/api/time_range.h"
#include "userspace/base/clock.h"
#include "userspace/net/server/http_server.h"

namespace everflame {

// The range that a response really covers, in RFC 3339. Absent if it has no data.
constexpr const char* kCoveredFromHeader = "X-Everflame-From";
constexpr const char* kCoveredToHeader = "X-Everflame-To";
// When a profile's samples were taken.
constexpr const char* kSampledFromHeader = "X-Everflame-Sampled-From";
constexpr const char* kSampledToHeader = "X-Everflame-Sampled-To";
constexpr const char* kRecordedHeader = "X-Everflame-Recorded-Seconds";

// Reads `from`, `to`, `selector`, `labels` and `local`.
absl::StatusOr<ProfileQuery> ParseProfileQuery(const HttpRequest& request);

// Names with commas between them.
absl::StatusOr<std::vector<std::string>> LabelListParameter(const HttpRequest& request,
                                                            const std::string& name);

// "true" or "1"; "false", "0" or nothing.
absl::StatusOr<bool> FlagParameter(const HttpRequest& request, const std::string& name);

// `own` names, with spaces between them, what the route takes beyond the range and the selector.
absl::Status RefuseUnknownParameters(const HttpRequest& request, std::string_view own);

std::string ListPeers(const std::vector<std::string>& peers, std::string_view separator = ",");

template <typename Result>
HttpResponse WithCoverage(HttpResponse response, const Result& result) {
  if (result.covered.to_ns != 0) {
    response.headers[kCoveredFromHeader] = FormatTime(result.covered.from_ns);
    response.headers[kCoveredToHeader] = FormatTime(result.covered.to_ns);
    if constexpr (requires { result.sampled; }) {
      response.headers[kSampledFromHeader] = FormatTime(result.sampled.from_ns);
      response.headers[kSampledToHeader] = FormatTime(result.sampled.to_ns);
    }
  }
  response.headers[kRecordedHeader] = fmt::format("{}", ToSeconds(result.RecordedNs()));
  if (!result.missing_peers.empty()) {
    response.headers[kMissingPeersHeader] = ListPeers(result.missing_peers);
  }
  return response;
}

// /api/v1/profile, /report, /timeline, /targets and /threads.
void AddHistoryRoutes(HttpServer& server, ProfileSource& source);

}  // namespace everflame
