#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "userspace/base/clock.h"
#include "userspace/base/memory_governor.h"
#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace everflame {

struct CaptureRequest {
  std::string selector;
  int64_t duration_ns = 10 * kSecond;
  int frequency_hz = 99;
  int max_depth = 1024;
  std::vector<std::string> events = {"cpu", "offcpu"};
  bool local_only = false;  // Not to be passed on to peers.
  std::string part_of;      // The node of the agent that passed it on, and owns the result.
};

enum class CaptureState { kRunning, kDone, kFailed };

struct CaptureStatus {
  std::string id;
  CaptureState state = CaptureState::kRunning;
  CaptureRequest request;
  int64_t start_unix_ns = 0;
  int64_t expiry_unix_ns = 0;                        // 0 while it runs.
  std::string error;                                 // Why it failed.
  std::string warning;                               // Why it is shorter than was asked.
  std::map<std::string, std::string> missing_peers;  // Each with the reason.
};

struct CaptureResult {
  std::shared_ptr<const Profile> profile;
  std::vector<std::string> missing_peers;
  MemoryGovernor::Reservation reservation;  // For copying and rendering it.
};

// High-resolution recordings on demand. Any thread may call any method. An unknown id is NotFound.
class CaptureService {
 public:
  virtual ~CaptureService() = default;

  // Sampling has begun when this returns. ResourceExhausted if there is no room for now.
  virtual absl::StatusOr<CaptureStatus> Start(const CaptureRequest& request) = 0;
  // Oldest first.
  virtual std::vector<CaptureStatus> List() = 0;
  virtual absl::StatusOr<CaptureStatus> Status(const std::string& id) = 0;
  // FailedPrecondition unless the capture is done.
  virtual absl::StatusOr<CaptureResult> Result(const std::string& id) = 0;
  // Stops the capture if it runs, and forgets it.
  virtual absl::Status Cancel(const std::string& id) = 0;
};

}  // namespace everflame
