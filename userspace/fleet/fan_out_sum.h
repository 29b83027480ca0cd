#pragma once

#include <string>
#include <vector>

#include "userspace/fleet/peers.h"
#include "userspace/profile/merge.h"

namespace everflame {

// Adds the names in a peer's list of the peers that it missed.
void AddMissedByPeer(const ClientResponse& response, std::vector<std::string>& missing);

Profile::Agent AgentOf(const Peer& peer);

// Sums the profiles of several agents, in such a way that they can be taken apart again: each
// sample has a `node` label, and a `peer` label too if its node has several agents. The sum says
// how long each agent recorded.
class AgentSum {
 public:
  // Without `separable`, no label is added.
  AgentSum(bool separable, const PeerOptions& options)
      : separable_(separable), share_(4 * options.max_reply_bytes), room_(4 * share_) {}

  absl::Status AddOwn(Profile profile, const AgentIdentity& self);
  absl::Status AddReply(const Peer& peer, const ClientResponse& response);

  Profile Build(const std::vector<std::string>& missing = {}) &&;

 private:
  absl::Status Add(Profile profile, const Profile::Agent& agent);

  bool separable_;
  size_t share_;  // Bytes of uncompressed pprof that one peer may add.
  size_t room_;   // And all of them together.
  ProfileMerger merger_;
};

}  // namespace everflame
