#include "userspace/agent/peers.h"

#include "userspace/api/capture_routes.h"
#include "userspace/api/diff_routes.h"
#include "userspace/api/grafana/routes.h"
#include "userspace/api/history_routes.h"
#include "userspace/fleet/fan_out_captures.h"
#include "userspace/fleet/fan_out_source.h"
#include "userspace/profile/names.h"

namespace everflame {

absl::StatusOr<std::unique_ptr<Peers>> PlanPeers(const AgentFlags& flags,
                                                 const SessionOptions& session,
                                                 std::function<std::string()> token) {
  return ForOption(
      "--peers",
      Peers::Create(
          {.addresses = flags.peers.peers,
           .token = std::move(token),
           .ca_file = flags.peers.ca_file,
           .dns_uses_tls = !flags.peers.ca_file.empty() || !flags.access.tls_cert_file.empty(),
           .governor = session.governor,
           .self = AgentIdentity::OfThisProcess(session.labels.at(std::string(names::kNode)))}));
}

FleetRoutes::FleetRoutes(HttpServer& server, Peers& peers, ProfileSource& history,
                         CaptureService& captures) {
  const AgentIdentity& self = peers.options().self;
  server.SetHeaders(
      {{AgentIdentity::kInstanceHeader, self.instance}, {AgentIdentity::kNodeHeader, self.node}});
  server.AcceptSignatures(self.instance);
  if (!peers.options().addresses.empty()) {
    all_history_ = std::make_unique<FanOutSource>(history, peers);
    all_captures_ = std::make_unique<FanOutCaptures>(captures, peers);
  }
  AddHistoryRoutes(server, all_history_ ? *all_history_ : history);
  AddDiffRoutes(server, all_history_ ? *all_history_ : history);
  AddQuerierRoutes(server, all_history_ ? *all_history_ : history);
  AddCaptureRoutes(server, all_captures_ ? *all_captures_ : captures, captures);
}

}  // namespace everflame
