#include "userspace/server/fan_out_source.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "userspace/net/url.h"
#include "userspace/profile/names.h"
#include "userspace/server/fan_out_sum.h"
#include "userspace/server/history_routes.h"
#include "userspace/server/time_range.h"
#include "userspace/server/timeline_json.h"

namespace everflame {
namespace {

constexpr size_t kMaxTimelinePoints = 1'000'000;  // From all peers together.

std::string QueryParameters(const ProfileQuery& query, bool local_only) {
  std::string text =
      fmt::format("from={}&to={}&selector={}&local={}", FormatTime(query.from_unix_ns),
                  FormatTime(query.to_unix_ns), EscapeForQuery(query.selector_text), local_only);
  if (!query.labels) return text;
  return text + "&labels=" +
         (query.labels->empty() ? "none" : EscapeForQuery(absl::StrJoin(*query.labels, ",")));
}

bool KeepsNodes(const ProfileQuery& query) {
  return !query.labels || std::count(query.labels->begin(), query.labels->end(), names::kNode) > 0;
}

template <typename Result>
void WidenCoverage(Result& result, int64_t from_unix_ns, int64_t to_unix_ns) {
  if (from_unix_ns <= 0 || to_unix_ns < from_unix_ns) return;
  if (result.covered_from_unix_ns == 0 || from_unix_ns < result.covered_from_unix_ns) {
    result.covered_from_unix_ns = from_unix_ns;
  }
  result.covered_to_unix_ns = std::max(result.covered_to_unix_ns, to_unix_ns);
}

// Returns how many peers replied.
size_t AddPeerProfiles(Peers& peers, const std::string& parameters, AgentSum& sum,
                       QueryResult& result) {
  const Peers::Roll roll = peers.CallRoll();
  result.missing_peers = roll.missing;
  const std::vector<std::string> silent = peers.Ask(
      roll.present, [&](const Peer&) { return PeerCall{.path = "/api/v1/profile?" + parameters}; },
      [&](const Peer& peer, const ClientResponse& response) {
        RETURN_IF_ERROR(sum.AddReply(peer, response));
        AddMissedByPeer(response, result.missing_peers);
        const auto time = [&](const char* header) {
          return ParseTime(response.Header(absl::AsciiStrToLower(header)), 0).value_or(0);
        };
        WidenCoverage(result, time(kCoveredFromHeader), time(kCoveredToHeader));
        return absl::OkStatus();
      });
  result.missing_peers.insert(result.missing_peers.end(), silent.begin(), silent.end());
  return roll.present.size() - silent.size();
}

absl::StatusOr<size_t> CountPoints(const Timeline& timeline, const ProfileQuery& query,
                                   int64_t step_ns) {
  size_t count = 0;
  for (const auto& [labels, points] : timeline.series) {
    count += labels.size() + points.size();
    for (const auto& [end_ns, values] : points) {
      if (end_ns <= query.from_unix_ns || end_ns - step_ns >= query.to_unix_ns ||
          (end_ns - query.from_unix_ns) % step_ns != 0) {
        return Failure("its answer has a point at a time that was not asked for");
      }
    }
  }
  return count;
}

}  // namespace

// This agent goes first, so that a question that it refuses troubles no other.
absl::StatusOr<QueryResult> FanOutSource::Merged(const ProfileQuery& query) {
  ASSIGN_OR_RETURN(QueryResult result, local_.Merged(query));
  if (query.local_only) return result;
  AgentSum sum(KeepsNodes(query), peers_.options());
  RETURN_IF_ERROR(sum.AddOwn(std::exchange(result.profile, {}), peers_.options().self));
  AddPeerProfiles(peers_, QueryParameters(query, true), sum, result);
  result.profile = std::move(sum).Build();
  return result;
}

absl::StatusOr<TimelineResult> FanOutSource::Timeline(const ProfileQuery& query, int64_t step_ns) {
  ASSIGN_OR_RETURN(TimelineResult result, local_.Timeline(query, step_ns));
  if (query.local_only) return result;
  const std::string path =
      fmt::format("/api/v1/timeline?{}&step={}", QueryParameters(query, true),
                  step_ns % kMillisecond == 0 ? fmt::format("{}ms", step_ns / kMillisecond)
                                              : fmt::format("{}ns", step_ns));
  const Peers::Roll roll = peers_.CallRoll();
  size_t room = kMaxTimelinePoints;
  result.missing_peers = peers_.Ask(
      roll.present, [&](const Peer&) { return PeerCall{.path = path}; },
      [&](const Peer&, const ClientResponse& response) -> absl::Status {
        ASSIGN_OR_RETURN(const TimelineResult part, TimelineFromJson(response.body));
        ASSIGN_OR_RETURN(const size_t points, CountPoints(part.timeline, query, step_ns));
        if (points > room) return Failure("the sum would have too many points; narrow the query");
        room -= points;
        result.timeline.Add(part.timeline);
        WidenCoverage(result, part.covered_from_unix_ns, part.covered_to_unix_ns);
        return absl::OkStatus();
      });
  result.missing_peers.insert(result.missing_peers.end(), roll.missing.begin(), roll.missing.end());
  return result;
}

absl::StatusOr<QueryResult> QueryAgents(Peers& peers, const ProfileQuery& query) {
  QueryResult result;
  AgentSum sum(KeepsNodes(query), peers.options());
  if (AddPeerProfiles(peers, QueryParameters(query, query.local_only), sum, result) == 0) {
    return Failure("no agent replied; check --agent and --token-file");
  }
  result.profile = std::move(sum).Build(result.missing_peers);
  return result;
}

}  // namespace everflame
