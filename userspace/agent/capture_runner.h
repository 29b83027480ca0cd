#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "userspace/api/capture_service.h"
#include "userspace/base/memory_governor.h"
#include "userspace/profile/view/selector.h"

namespace everflame {

struct CaptureLimits {
  size_t max_running = 4;
  int64_t max_duration_ns = 300 * kSecond;
  int max_total_frequency_hz = 4000;  // Of all that run.
  int max_depth = 8192;
  size_t max_profile_bytes = 16 << 20;  // A capture that reaches it ends early.
  size_t max_kept = 32;                 // Beyond these two, the oldest results are forgotten.
  size_t max_kept_bytes = 32 << 20;
  int64_t keep_ns = 3600 * kSecond;
  MemoryGovernor* governor = nullptr;  // May end a capture early.
};

// Runs this agent's own captures, and keeps their results in memory for a while.
class CaptureRunner final : public CaptureService {
 public:
  class Recording {
   public:
    virtual ~Recording() = default;
    // Returns once everything has been delivered.
    virtual void Stop() = 0;
  };
  // Takes consecutive parts of a recording, from one thread at a time.
  using Deliver = std::function<void(const Profile&)>;
  // The recording may leave out what the selector does not match.
  using StartRecording = std::function<absl::StatusOr<std::unique_ptr<Recording>>(
      const CaptureRequest&, const Selector&, Deliver)>;

  explicit CaptureRunner(StartRecording start_recording, CaptureLimits limits = {});
  ~CaptureRunner() override;

  absl::StatusOr<CaptureStatus> Start(const CaptureRequest& request) override;
  std::vector<CaptureStatus> List() override;
  absl::StatusOr<CaptureStatus> Status(const std::string& id) override;
  absl::StatusOr<CaptureResult> Result(const std::string& id) override;
  absl::Status Cancel(const std::string& id) override;

  // Cancels every capture, and refuses new ones.
  void Close();

 private:
  class Capture;
  using Captures = std::list<std::shared_ptr<Capture>>;

  absl::Status Admit(const std::shared_ptr<Capture>& capture);
  absl::StatusOr<std::shared_ptr<Capture>> Find(const std::string& id);
  void Forget(const std::shared_ptr<Capture>& capture);
  // These two need the lock.
  void MakeRoomForResults();
  void ForgetExpired();

  const StartRecording start_recording_;
  const CaptureLimits limits_;
  std::mutex mutex_;
  Captures captures_;  // Oldest first.
  bool closed_ = false;
};

}  // namespace everflame
