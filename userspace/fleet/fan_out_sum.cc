#include "userspace/fleet/fan_out_sum.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "userspace/api/profile_source.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// The tables may now hold a row twice, which merging puts right.
void LabelWhereMissing(Profile& profile, std::string_view key, const std::string& value) {
  if (value.empty()) return;
  const auto first = static_cast<Profile::StringId>(profile.strings.size());
  profile.strings.emplace_back(key);
  profile.strings.push_back(value);
  for (Profile::LabelSet& labels : profile.label_sets) {
    if (profile.LabelValue(labels, key).empty())
      labels.push_back({.key = first, .text = first + 1});
  }
}

}  // namespace

void AddMissedByPeer(const ClientResponse& response, std::vector<std::string>& missing) {
  const std::string header = absl::AsciiStrToLower(kMissingPeersHeader);
  for (const std::string_view name : Split(response.Header(header), ',')) {
    if (missing.size() < Peers::kMaxPeers)
      missing.push_back(ToPrintable(Trim(name.substr(0, 255))));
  }
}

Profile::Agent AgentOf(const Peer& peer) {
  return {peer.identity.node, peer.shares_node ? peer.name : ""};
}

absl::Status AgentSum::AddOwn(Profile profile, const AgentIdentity& self) {
  return Add(std::move(profile), {self.node});
}

absl::Status AgentSum::AddReply(const Peer& peer, const ClientResponse& response) {
  // No one peer can use up the room of all.
  ASSIGN_OR_RETURN(const std::string pprof, Gunzip(response.body, std::min(room_, share_)));
  ASSIGN_OR_RETURN(Profile profile, DecodePprof(pprof));
  RETURN_IF_ERROR(Add(std::move(profile), AgentOf(peer)));
  room_ -= pprof.size();
  return absl::OkStatus();
}

absl::Status AgentSum::Add(Profile profile, const Profile::Agent& agent) {
  if (separable_) {
    LabelWhereMissing(profile, names::kNode, agent.node);
    LabelWhereMissing(profile, names::kPeer, agent.peer);
    // Also without a sample, for then it saw that nothing ran.
    profile.recorded_ns.try_emplace(agent, profile.duration_ns);
  }
  return merger_.Add(profile);
}

Profile AgentSum::Build(const std::vector<std::string>& missing) && {
  Profile sum = std::move(merger_).Build();
  sum.omissions.missing_peers.insert(missing.begin(), missing.end());
  return sum;
}

}  // namespace everflame
