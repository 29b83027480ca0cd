#include "userspace/agent/probes.h"

namespace everflame {

Probes::Probes(HttpServer& server) {
  server.GetProbe("/livez", [state = state_](const HttpRequest&) { return state->Respond(false); });
  const auto readiness = [state = state_](const HttpRequest&) { return state->Respond(true); };
  server.GetProbe("/readyz", readiness);
  server.GetPublic("/healthz", readiness);  // Peers ask this one, so it needs TLS like a query.
  server.StartProbes();
}

HttpResponse Probes::State::Respond(bool needs_ready) {
  const Session* watched = session;
  const int64_t sampling_ns = watched != nullptr ? watched->stats().updated_ns : 0;
  const absl::Status status = health.Check({sampling_ns, delivery_ns}, MonotonicNs());
  if (!status.ok()) return {.status = 503, .body = Message(status) + "; restart the agent\n"};
  if (needs_ready && watched == nullptr) return {.status = 503, .body = "the agent is starting\n"};
  return {.body = "ok\n"};
}

}  // namespace everflame
