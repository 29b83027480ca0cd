#include "userspace/fleet/fan_out_source.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "userspace/api/history_routes.h"
#include "userspace/api/time_range.h"
#include "userspace/api/timeline_json.h"
#include "userspace/fleet/fan_out_sum.h"
#include "userspace/net/url.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

constexpr size_t kMaxTimelinePoints = 1'000'000;  // From all peers together.
constexpr int64_t kLongestWindowLagNs = 70 * kSecond;

std::string QueryParameters(const ProfileQuery& query, bool local_only) {
  std::string text =
      fmt::format("from={}&to={}&selector={}&local={}", FormatTime(query.from_unix_ns),
                  FormatTime(query.to_unix_ns), EscapeForQuery(query.selector_text), local_only);
  if (!query.labels) return text;
  return text + "&labels=" +
         (query.labels->empty() ? "none" : EscapeForQuery(absl::StrJoin(*query.labels, ",")));
}

// Only the agent that asks gives the label `peer`, so it applies the conditions on it. An agent
// that fails one is still asked, for the time that it recorded, but with a condition that nothing
// meets.
ProfileQuery QueryForAgent(const Profile::Agent& agent, ProfileQuery query) {
  std::vector<std::string> conditions;
  bool has_peer = false;
  for (const Selector::Matcher& matcher : query.selector.matchers()) {
    has_peer |= matcher.label == names::kPeer;
    if (matcher.label != names::kPeer) {
      conditions.push_back(matcher.ToString());
    } else if (!matcher.Matches(agent.peer)) {
      conditions.emplace_back(R"(peer!="")");
    }
  }
  if (!has_peer) return query;
  query.selector_text = absl::StrJoin(conditions, ",");
  // Escapes can make the text too long, and then the selector stays as it was.
  query.selector = Selector::Parse(query.selector_text).value_or(query.selector);
  return query;
}

bool KeepsNodes(const ProfileQuery& query) {
  return !query.labels || std::count(query.labels->begin(), query.labels->end(), names::kNode) > 0;
}

// Returns how many peers replied.
size_t AddPeerProfiles(Peers& peers, const ProfileQuery& query, bool local_only, AgentSum& sum,
                       QueryResult& result) {
  const auto call = [&](const Peer& peer) {
    const ProfileQuery own = local_only ? QueryForAgent(AgentOf(peer), query) : query;
    return PeerCall{.path = "/api/v1/profile?" + QueryParameters(own, local_only)};
  };
  const Peers::Roll roll = peers.CallRoll();
  result.missing_peers = roll.missing;
  const std::vector<std::string> silent =
      peers.Ask(roll.present, call, [&](const Peer& peer, const ClientResponse& response) {
        RETURN_IF_ERROR(sum.AddReply(peer, response));
        AddMissedByPeer(response, result.missing_peers);
        const auto time = [&](const char* header) {
          return ParseTime(response.Header(absl::AsciiStrToLower(header)), 0).value_or(0);
        };
        result.covered.Widen({time(kCoveredFromHeader), time(kCoveredToHeader)});
        result.sampled.Widen({time(kSampledFromHeader), time(kSampledToHeader)});
        return absl::OkStatus();
      });
  result.missing_peers.insert(result.missing_peers.end(), silent.begin(), silent.end());
  return roll.present.size() - silent.size();
}

absl::StatusOr<size_t> CountPoints(const Timeline& timeline, const ProfileQuery& query,
                                   int64_t step_ns) {
  const auto is_foreign = [&](const auto& step) {
    const int64_t end_ns = step.first;
    return end_ns <= query.from_unix_ns || end_ns - step_ns >= query.to_unix_ns ||
           (end_ns - query.from_unix_ns) % step_ns != 0;
  };
  size_t count = 0;
  bool has_foreign = std::ranges::any_of(timeline.recorded, is_foreign);
  for (const auto& [labels, points] : timeline.series) {
    count += labels.size() + points.size();
    has_foreign |= std::ranges::any_of(points, is_foreign);
  }
  if (has_foreign) return Failure("its answer has a point at a time that was not asked for");
  return count;
}

bool MaySelect(const Selector& selector, const Profile::Agent& agent) {
  return std::ranges::all_of(selector.matchers(), [&](const Selector::Matcher& matcher) {
    if (matcher.label == names::kNode) return matcher.Matches(agent.node);
    return matcher.label != names::kPeer || matcher.Matches(agent.peer);
  });
}

// It gets the labels that AgentSum gives.
void AddAgentsTimeline(const TimelineResult& part, const Profile::Agent& agent,
                       const ProfileQuery& query, TimelineResult& sum) {
  // The other nodes' time must not hide a gap in that of the node that was asked about.
  if (!MaySelect(query.selector, agent)) return sum.timeline.Add({.types = part.timeline.types});
  Timeline::Labels own;
  if (KeepsNodes(query) && !agent.node.empty()) own.emplace(names::kNode, agent.node);
  if (KeepsNodes(query) && !agent.peer.empty()) own.emplace(names::kPeer, agent.peer);
  sum.timeline.Add(part.timeline, own);
  AddMarks(part.stalls, sum.stalls);
  sum.covered.Widen(part.covered);
  sum.recorded_ns[agent] = part.RecordedNs();
}

// Agents close their windows at different moments, so the newest steps have only some of them.
// Returns the end of this agent's last step, if more is about to follow it.
int64_t LastStepSoFar(const TimelineResult& part) {
  const bool is_current = part.covered.to_ns > UnixNs() - kLongestWindowLagNs;
  const auto& steps = part.timeline.recorded;
  return is_current && !steps.empty() ? steps.rbegin()->first : INT64_MAX;
}

void DropStepsAfter(int64_t end_unix_ns, Timeline& timeline) {
  timeline.recorded.erase(timeline.recorded.upper_bound(end_unix_ns), timeline.recorded.end());
  for (auto& [labels, points] : timeline.series) {
    points.erase(points.upper_bound(end_unix_ns), points.end());
  }
}

}  // namespace

absl::StatusOr<QueryResult> FanOutSource::Merged(const ProfileQuery& query) {
  if (query.local_only) return local_.Merged(QueryForAgent({}, query));
  return slots_.Run([&] { return MergedWithPeers(query); });
}

absl::StatusOr<TimelineResult> FanOutSource::Timeline(const ProfileQuery& query, int64_t step_ns) {
  if (query.local_only) return local_.Timeline(QueryForAgent({}, query), step_ns);
  return slots_.Run([&] { return TimelineWithPeers(query, step_ns); });
}

// This agent goes first, so that a question that it refuses troubles no other.
absl::StatusOr<QueryResult> FanOutSource::MergedWithPeers(const ProfileQuery& query) {
  ASSIGN_OR_RETURN(QueryResult result, local_.Merged(QueryForAgent({}, query)));
  AgentSum sum(KeepsNodes(query), peers_.options());
  RETURN_IF_ERROR(sum.AddOwn(std::exchange(result.profile, {}), peers_.options().self));
  AddPeerProfiles(peers_, query, /*local_only=*/true, sum, result);
  result.profile = std::move(sum).Build();
  return result;
}

absl::StatusOr<TimelineResult> FanOutSource::TimelineWithPeers(const ProfileQuery& query,
                                                               int64_t step_ns) {
  ASSIGN_OR_RETURN(TimelineResult result, local_.Timeline(QueryForAgent({}, query), step_ns));
  int64_t last_step_ns = LastStepSoFar(result);
  AddAgentsTimeline(std::exchange(result, {}), {peers_.options().self.node}, query, result);
  const std::string step = step_ns % kMillisecond == 0 ? fmt::format("{}ms", step_ns / kMillisecond)
                                                       : fmt::format("{}ns", step_ns);
  const auto call = [&](const Peer& peer) {
    return PeerCall{.path = fmt::format("/api/v1/timeline?{}&step={}",
                                        QueryParameters(QueryForAgent(AgentOf(peer), query), true),
                                        step)};
  };
  const Peers::Roll roll = peers_.CallRoll();
  size_t room = kMaxTimelinePoints;
  result.missing_peers = peers_.Ask(
      roll.present, call, [&](const Peer& peer, const ClientResponse& response) -> absl::Status {
        ASSIGN_OR_RETURN(TimelineResult part, TimelineFromJson(response.body));
        ASSIGN_OR_RETURN(const size_t points, CountPoints(part.timeline, query, step_ns));
        if (points > room) return Failure("the sum would have too many points; narrow the query");
        room -= points;
        query.ScaleSteps(part.timeline, step_ns);
        last_step_ns = std::min(last_step_ns, LastStepSoFar(part));
        AddAgentsTimeline(part, AgentOf(peer), query, result);
        return absl::OkStatus();
      });
  result.missing_peers.insert(result.missing_peers.end(), roll.missing.begin(), roll.missing.end());
  if (query.whole_last_step) DropStepsAfter(last_step_ns, result.timeline);
  return result;
}

absl::StatusOr<QueryResult> QueryAgents(Peers& peers, const ProfileQuery& query) {
  QueryResult result;
  AgentSum sum(KeepsNodes(query), peers.options());
  if (AddPeerProfiles(peers, query, query.local_only, sum, result) == 0) {
    return Failure("no agent replied; check --agent and --token-file");
  }
  result.profile = std::move(sum).Build(result.missing_peers);
  return result;
}

}  // namespace everflame
