#include "userspace/cli/query.h"

#include <absl/strings/str_join.h>
#include <spdlog/spdlog.h>

#include "userspace/api/time_range.h"
#include "userspace/base/units.h"
#include "userspace/cli/end_watcher.h"
#include "userspace/cli/outputs.h"
#include "userspace/cli/selection.h"
#include "userspace/fleet/fan_out_captures.h"
#include "userspace/fleet/fan_out_source.h"
#include "userspace/net/server/access.h"

namespace everflame {
namespace {

absl::StatusOr<std::unique_ptr<Peers>> ConnectToAgents(const QueryFlags& flags) {
  // An agent may need all the time and room that it allows its own peers.
  PeerOptions options{.addresses = flags.agents,
                      .ca_file = flags.ca_file,
                      .dns_uses_tls = !flags.ca_file.empty(),
                      .roll_call_timeout_ns = 5 * kSecond,
                      .timeout_ns = 60 * kSecond,
                      .max_reply_bytes = size_t{64} << 20};
  if (!flags.token_file.empty()) {
    ASSIGN_OR_RETURN(std::string token,
                     ForOption("--token-file", ReadAccessToken(flags.token_file)));
    options.token = [secret = std::move(token)] { return secret; };
  }
  return Peers::Create(std::move(options));
}

// Two agents that both responded for their peers could count one of those twice.
bool AsksEachAgentAlone(const QueryFlags& flags) {
  return flags.local || flags.agents.size() != 1 || flags.agents[0].starts_with("dns:");
}

absl::StatusOr<QueryResult> QueryHistory(const QueryFlags& flags, Peers& agents) {
  ASSIGN_OR_RETURN(const TimeRange range, ParseTimeRange(flags.from, flags.to, UnixNs()));
  ASSIGN_OR_RETURN(Selector selector, Selector::Parse(flags.view.selector));
  // A page's findings are made from the whole time of its threads.
  const auto is_page = [](const std::string& path) {
    return FormatOfPath(path).value_or(Format::kPprof) == Format::kHtml;
  };
  if (std::ranges::any_of(flags.outputs.paths, is_page)) selector = selector.OfProcesses();
  return QueryAgents(agents, {.from_unix_ns = range.from_unix_ns,
                              .to_unix_ns = range.to_unix_ns,
                              .selector_text = selector.ToString(),
                              .local_only = AsksEachAgentAlone(flags)});
}

// The agents have applied the selector, so only their whole response can show what is wrong with
// it.
absl::Status CheckAgentsSelector(QueryFlags flags, const Selector& selector,
                                 const Profile& selected, Peers& agents) {
  absl::Status status = CheckSelector(selector, {&selected});
  if (status.ok()) return status;
  flags.view.selector.clear();
  const absl::StatusOr<QueryResult> all = QueryHistory(flags, agents);
  if (!all.ok()) return status;
  RETURN_IF_ERROR(CheckSelector(selector, {&selected, &all->profile}));
  return selected.samples.empty() ? status : absl::OkStatus();
}

absl::StatusOr<CaptureRequest> PlanRemoteCapture(const QueryFlags& flags) {
  RETURN_IF_ERROR(ParseSampling(flags.sampling).status());
  ASSIGN_OR_RETURN(const int64_t duration_ns,
                   ForOption("--capture", ParseDuration(*flags.capture)));
  if (duration_ns <= 0) return InvalidInput("--capture must be longer than 0, such as 10s");
  return CaptureRequest{.selector = flags.view.selector,
                        .duration_ns = duration_ns,
                        .frequency_hz = flags.sampling.frequency_hz,
                        .max_depth = flags.sampling.max_depth,
                        .events = flags.sampling.events,
                        .local_only = AsksEachAgentAlone(flags)};
}

absl::StatusOr<QueryResult> CaptureOnAgents(const QueryFlags& flags, Peers& agents) {
  ASSIGN_OR_RETURN(const CaptureRequest request, PlanRemoteCapture(flags));
  StopSignals signals;
  EndWatcher watcher(signals, {});
  RemoteCaptures captures(agents, request);
  if (captures.empty()) return Failure("no agent started the capture");
  spdlog::info("capturing for {}; Ctrl-C cancels", *flags.capture);
  while (captures.Running()) {
    if (watcher.Wait(kSecond / 5) == EndWatcher::Event::kNothing) continue;
    captures.Cancel();
    return Failure("cancelled; nothing was written");
  }
  QueryResult result;
  AgentSum sum(/*separable=*/true, agents.options());
  const size_t delivered = captures.AddTo(sum, result.missing_peers);
  captures.Cancel();  // Agents have room for only a few.
  if (delivered == 0) return Failure("no agent delivered its capture");
  result.profile = std::move(sum).Build(result.missing_peers);
  return result;
}

}  // namespace

absl::StatusOr<int> RunQuery(const QueryFlags& flags) {
  ASSIGN_OR_RETURN(const View view, ParseView(flags.view));
  ASSIGN_OR_RETURN(const Outputs outputs, PlanOutputs(flags.outputs));
  if (!flags.capture) RETURN_IF_ERROR(CheckOutputs(outputs, {}));  // History has no moments.
  ASSIGN_OR_RETURN(const std::unique_ptr<Peers> agents, ConnectToAgents(flags));
  ASSIGN_OR_RETURN(const QueryResult result,
                   flags.capture ? CaptureOnAgents(flags, *agents) : QueryHistory(flags, *agents));
  if (!result.missing_peers.empty()) {
    spdlog::warn("the profile lacks {}", absl::StrJoin(result.missing_peers, ", "));
  }
  absl::Status status = CheckAgentsSelector(flags, view.selector, result.profile, *agents);
  if (status.ok() && result.profile.samples.empty()) {
    return Failure("there is no sample, so nothing was written; check the times");
  }
  if (status.ok()) status = WriteOutputs(outputs, result.profile, view, "Everflame query");
  // The moment cannot be captured again.
  if (!status.ok() && flags.capture && !result.profile.samples.empty()) {
    return RescueProfile(outputs, result.profile, status);
  }
  RETURN_IF_ERROR(status);
  return 0;
}

}  // namespace everflame
