#pragma once

#include "userspace/api/profile_source.h"
#include "userspace/api/query_slots.h"
#include "userspace/fleet/peers.h"

namespace everflame {

// Serves queries from this agent's history and from that of its peers. They are asked with
// local=true, so a question is passed on only once.
class FanOutSource : public ProfileSource {
 public:
  static constexpr int kMaxRunning = 12;

  FanOutSource(ProfileSource& local, Peers& peers) : local_(local), peers_(peers) {}

  absl::StatusOr<QueryResult> Merged(const ProfileQuery& query) override;
  absl::StatusOr<TimelineResult> Timeline(const ProfileQuery& query, int64_t step_ns) override;

 private:
  absl::StatusOr<QueryResult> MergedWithPeers(const ProfileQuery& query);
  absl::StatusOr<TimelineResult> TimelineWithPeers(const ProfileQuery& query, int64_t step_ns);

  ProfileSource& local_;
  Peers& peers_;
  // A peer's question takes none, or two agents could wait for each other.
  QuerySlots slots_{kMaxRunning};
};

// The sum of the peers' histories alone; each includes its own peers' unless the query is
// `local_only`. Fails if none replies.
absl::StatusOr<QueryResult> QueryAgents(Peers& peers, const ProfileQuery& query);

}  // namespace everflame
