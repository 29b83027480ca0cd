#pragma once

#include "userspace/api/capture_service.h"
#include "userspace/api/profile_source.h"
#include "userspace/config/agent_flags.h"
#include "userspace/fleet/peers.h"
#include "userspace/net/server/http_server.h"

namespace everflame {

// The agent's peers, of which there may be none. `token` gives the agent's own.
absl::StatusOr<std::unique_ptr<Peers>> PlanPeers(const AgentFlags& flags,
                                                 const SessionOptions& session,
                                                 std::function<std::string()> token = {});

// The routes that respond for this agent and its peers: history, Grafana's calls and captures.
class FleetRoutes {
 public:
  FleetRoutes(HttpServer& server, Peers& peers, ProfileSource& history, CaptureService& captures);

 private:
  std::unique_ptr<ProfileSource> all_history_;  // Both are null without peers.
  std::unique_ptr<CaptureService> all_captures_;
};

}  // namespace everflame
