#include "userspace/fleet/fan_out_captures.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "userspace/base/json_nesting.h"
#include "userspace/base/json_writer.h"
#include "userspace/base/text.h"
#include "userspace/net/url.h"

namespace everflame {
namespace {

constexpr int64_t kPeerGraceNs = 60 * kSecond;  // For naming the last samples.

std::string TextInReply(const ClientResponse& response, const char* key) {
  constexpr size_t kMaxStatusBytes = size_t{256} << 10;
  if (response.body.size() > kMaxStatusBytes || JsonNestsTooDeeply(response.body)) return {};
  const auto object = nlohmann::json::parse(response.body, nullptr, false);
  const auto value = object.find(key);
  return value != object.end() && value->is_string() ? value->get<std::string>() : "";
}

// It becomes part of a path, to which the token is sent.
bool IsPlainCaptureId(std::string_view id) {
  return !id.empty() && id.size() <= 64 && std::all_of(id.begin(), id.end(), [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_';
  });
}

}  // namespace

RemoteCaptures::RemoteCaptures(Peers& peers, const CaptureRequest& request)
    : peers_(peers), part_of_(EscapeForQuery(request.part_of)) {
  // The parts are whole processes. Whoever sums them applies the other conditions.
  const absl::StatusOr<Selector> selector = Selector::Parse(request.selector);
  JsonWriter body;
  body.Object()
      .Member("selector", selector.ok() ? selector->OfProcesses().ToString() : request.selector)
      .Member("duration", fmt::format("{}ms", request.duration_ns / kMillisecond))
      .Member("frequency", request.frequency_hz)
      .Member("max_depth", request.max_depth)
      .Member("events", request.events);
  const PeerCall start{
      .method = "POST",
      // An agent of an older release would refuse a key in the body, and ignores a parameter.
      .path = fmt::format("/api/v1/captures?local={}&part_of={}", request.local_only, part_of_),
      .json = body.End().Take()};
  const Peers::Roll roll = peers_.CallRoll();
  not_started_ = roll.reasons;
  peers_.Ask(
      roll.present, [&](const Peer&) { return PeerCall(start); },
      [&](const Peer& peer, const ClientResponse& response) {
        const std::string id = TextInReply(response, "id");
        if (!IsPlainCaptureId(id)) return Failure("its answer names no capture");
        ids_[peer.identity.instance] = id;
        started_.push_back(peer);
        return absl::OkStatus();
      },
      &not_started_);
  running_ = started_;
  end_ns_ = MonotonicNs() + request.duration_ns;
}

bool RemoteCaptures::Running() {
  const std::lock_guard lock(mutex_);
  if (MonotonicNs() - end_ns_ > kPeerGraceNs) running_.clear();
  if (running_.empty() || MonotonicNs() < end_ns_) return !running_.empty();
  // One that does not respond is not waited for, but is still asked for its profile.
  peers_.Ask(
      std::exchange(running_, {}), [&](const Peer& peer) { return PeerCall{.path = PathOf(peer)}; },
      [&](const Peer& peer, const ClientResponse& response) {
        if (TextInReply(response, "status") == "running") running_.push_back(peer);
        if (const std::string warning = TextInReply(response, "warning"); !warning.empty()) {
          warnings_[peer.name] = ToPrintable(warning.substr(0, 500));
        }
        const std::string error = TextInReply(response, "error");
        return error.empty() ? absl::OkStatus() : Failure("its part failed: {}", error);
      },
      &lost_);
  return !running_.empty();
}

Peers::Reasons RemoteCaptures::Missing() const {
  const std::lock_guard lock(mutex_);
  Peers::Reasons all = not_started_;
  all.insert(lost_.begin(), lost_.end());
  return all;
}

Peers::Reasons RemoteCaptures::Warnings() const {
  const std::lock_guard lock(mutex_);
  return warnings_;
}

size_t RemoteCaptures::AddTo(AgentSum& sum, std::vector<std::string>& missing) {
  Peers::Reasons lost;
  peers_.Ask(
      started_, [&](const Peer& peer) { return PeerCall{.path = PathOf(peer) + "/profile"}; },
      [&](const Peer& peer, const ClientResponse& response) {
        RETURN_IF_ERROR(sum.AddReply(peer, response));
        AddMissedByPeer(response, missing);
        return absl::OkStatus();
      },
      &lost);
  for (const Peers::Reasons* reasons : {&not_started_, &lost}) {
    for (const auto& [peer, reason] : *reasons) missing.push_back(peer);
  }
  const std::lock_guard lock(mutex_);
  lost_ = std::move(lost);
  return started_.size() - lost_.size();
}

void RemoteCaptures::Cancel() const {
  peers_.Ask(
      started_,
      [&](const Peer& peer) {
        return PeerCall{.method = "DELETE", .path = PathOf(peer) + "?part_of=" + part_of_};
      },
      [](const Peer&, const ClientResponse&) { return absl::OkStatus(); });
}

std::string RemoteCaptures::PathOf(const Peer& peer) const {
  return "/api/v1/captures/" + ids_.at(peer.identity.instance);
}

// This agent goes first, so that a request that it refuses troubles no other.
absl::StatusOr<CaptureStatus> FanOutCaptures::Start(const CaptureRequest& request) {
  ASSIGN_OR_RETURN(CaptureStatus status, local_.Start(request));
  if (request.local_only) return status;
  CaptureRequest passed_on = request;
  passed_on.local_only = true;
  passed_on.part_of = peers_.options().self.node;
  auto remote = std::make_shared<RemoteCaptures>(peers_, passed_on);
  status.missing_peers = remote->Missing();
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(remote_, [&](const auto& entry) { return !local_.Status(entry.first).ok(); });
    remote_[status.id] = remote;
  }
  // Somebody may have seen it in the list and cancelled it meanwhile.
  if (!local_.Status(status.id).ok()) remote->Cancel();
  return status;
}

std::vector<CaptureStatus> FanOutCaptures::List() {
  std::vector<CaptureStatus> all = local_.List();
  for (CaptureStatus& status : all) status = WithPeers(status);
  return all;
}

absl::StatusOr<CaptureStatus> FanOutCaptures::Status(const std::string& id) {
  ASSIGN_OR_RETURN(CaptureStatus status, local_.Status(id));
  return WithPeers(std::move(status));
}

absl::StatusOr<CaptureResult> FanOutCaptures::Result(const std::string& id) {
  ASSIGN_OR_RETURN(CaptureResult result, local_.Result(id));
  const std::shared_ptr<RemoteCaptures> remote = Find(id);
  if (!remote) return result;
  if (remote->Running()) return Failure("the capture still runs on a peer; ask again in a moment");
  AgentSum sum(/*separable=*/true, peers_.options());
  RETURN_IF_ERROR(sum.AddOwn(*result.profile, peers_.options().self));
  remote->AddTo(sum, result.missing_peers);
  Profile profile = std::move(sum).Build(result.missing_peers);
  for (const auto& [peer, reason] : remote->Missing()) {
    profile.comments.push_back(fmt::format("This capture lacks {}: {}.", peer, reason));
  }
  result.profile = std::make_shared<const Profile>(std::move(profile));
  return result;
}

absl::Status FanOutCaptures::Cancel(const std::string& id) {
  const std::shared_ptr<RemoteCaptures> remote = Find(id);
  RETURN_IF_ERROR(local_.Cancel(id));
  if (remote) remote->Cancel();
  return absl::OkStatus();
}

std::shared_ptr<RemoteCaptures> FanOutCaptures::Find(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = remote_.find(id);
  return found == remote_.end() ? nullptr : found->second;
}

CaptureStatus FanOutCaptures::WithPeers(CaptureStatus status) {
  const std::shared_ptr<RemoteCaptures> remote = Find(status.id);
  if (!remote) return status;
  if (status.state == CaptureState::kDone && remote->Running()) {
    status.state = CaptureState::kRunning;
    status.expiry_unix_ns = 0;
  }
  status.missing_peers = remote->Missing();
  for (const auto& [peer, warning] : remote->Warnings()) {
    status.warning += fmt::format("{}on {}, {}", status.warning.empty() ? "" : "; ", peer, warning);
  }
  return status;
}

}  // namespace everflame
