#pragma once

#include <atomic>

#include "userspace/agent/health.h"
#include "userspace/collector/session/session.h"
#include "userspace/net/server/http_server.h"

namespace everflame {

// Serves /livez, /readyz and /healthz. Make it as soon as the port is ours: on a busy node, the
// rest of the start can take minutes.
class Probes {
 public:
  explicit Probes(HttpServer& server);

  // Makes the agent ready. The server must be stopped before `session` goes.
  void Watch(const Session& session) { state_->session = &session; }
  void NoteDelivery() { state_->delivery_ns = MonotonicNs(); }

 private:
  struct State {
    HttpResponse Respond(bool needs_ready);

    Health health{MonotonicNs()};
    std::atomic<const Session*> session = nullptr;
    std::atomic<int64_t> delivery_ns = 0;
  };

  const std::shared_ptr<State> state_ = std::make_shared<State>();  // The server outlives this.
};

}  // namespace everflame
