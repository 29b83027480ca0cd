#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "userspace/api/capture_service.h"
#include "userspace/fleet/fan_out_sum.h"

namespace everflame {

// One capture on each peer. Any thread may call any method.
class RemoteCaptures {
 public:
  // Starts them. Each peer passes the request on to its own peers unless it is `local_only`.
  RemoteCaptures(Peers& peers, const CaptureRequest& request);

  // Asks the peers once their time is up. Those that take far longer are no longer waited for.
  bool Running();
  // The peers that did not start a capture, or did not deliver when they were last asked.
  Peers::Reasons Missing() const;
  // The peers whose part is shorter than was asked.
  Peers::Reasons Warnings() const;
  bool empty() const { return started_.empty(); }

  // Returns how many peers delivered, and lists all the others in `missing`.
  size_t AddTo(AgentSum& sum, std::vector<std::string>& missing);
  void Cancel() const;

 private:
  std::string PathOf(const Peer& peer) const;

  Peers& peers_;
  const std::string part_of_;  // As a URL has it.
  std::vector<Peer> started_;
  std::map<std::string, std::string> ids_;  // By the peer's instance.
  Peers::Reasons not_started_;
  int64_t end_ns_ = 0;
  mutable std::mutex mutex_;
  std::vector<Peer> running_;
  Peers::Reasons lost_;
  Peers::Reasons warnings_;
};

// Captures on this agent and on its peers, under the id of this agent's part.
class FanOutCaptures : public CaptureService {
 public:
  FanOutCaptures(CaptureService& local, Peers& peers) : local_(local), peers_(peers) {}

  absl::StatusOr<CaptureStatus> Start(const CaptureRequest& request) override;
  std::vector<CaptureStatus> List() override;
  absl::StatusOr<CaptureStatus> Status(const std::string& id) override;
  absl::StatusOr<CaptureResult> Result(const std::string& id) override;
  absl::Status Cancel(const std::string& id) override;

 private:
  std::shared_ptr<RemoteCaptures> Find(const std::string& id);
  CaptureStatus WithPeers(CaptureStatus status);

  CaptureService& local_;
  Peers& peers_;
  std::mutex mutex_;
  // Bounded by the local captures: an entry is dropped once its own is forgotten.
  std::map<std::string, std::shared_ptr<RemoteCaptures>> remote_;
};

}  // namespace everflame
