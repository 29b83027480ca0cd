#include "userspace/agent/capture_runner.h"

#include <sys/random.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <thread>

#include "userspace/base/text.h"
#include "userspace/config/flags.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/time/moments.h"

namespace everflame {
namespace {

absl::Status CheckCaptureLimits(const CaptureRequest& request, const CaptureLimits& limits) {
  if (request.duration_ns <= 0 || request.duration_ns > limits.max_duration_ns) {
    return InvalidInput("duration must be above 0 and at most {}s",
                        ToSeconds(limits.max_duration_ns));
  }
  if (request.frequency_hz < 1 || request.frequency_hz > limits.max_total_frequency_hz) {
    return InvalidInput("frequency must be from 1 to {} samples a second",
                        limits.max_total_frequency_hz);
  }
  if (request.max_depth < 1 || request.max_depth > limits.max_depth) {
    return InvalidInput("max_depth must be from 1 to {}", limits.max_depth);
  }
  if (request.events.empty()) return InvalidInput("events is empty; name one, such as cpu");
  return CheckEvents("events", request.events);
}

absl::StatusOr<std::string> DrawCaptureId() {
  std::array<uint64_t, 2> bits{};
  if (getentropy(bits.data(), sizeof(bits)) != 0) return ErrnoFailure("cannot draw a capture's id");
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

// Merging or rendering a profile takes a second copy, with indexes.
constexpr size_t kWorkingBytesPerByte = 2;

MemoryGovernor::Reservation ReserveToCopy(const CaptureLimits& limits, size_t bytes) {
  if (limits.governor == nullptr) return nullptr;
  return limits.governor->Reserve(kWorkingBytesPerByte * bytes);
}

}  // namespace

// One capture, from its start until its result is dropped. A thread of its own keeps the time, so
// that one that is slow to stop does not lengthen the others.
class CaptureRunner::Capture {
 public:
  Capture(CaptureStatus status, Selector selector, const CaptureLimits& limits)
      : selector_(std::move(selector)), limits_(limits), status_(std::move(status)) {}
  ~Capture() { Stop(); }

  // `on_result` is called from the capture's thread.
  absl::Status Begin(const StartRecording& start, std::function<void()> on_result) {
    const std::lock_guard control(control_mutex_);
    if (dropped()) return absl::UnavailableError("the capture was cancelled before it began");
    ASSIGN_OR_RETURN(
        std::unique_ptr<Recording> recording,
        start(status().request, selector_, [this](const Profile& part) { Add(part); }));
    thread_ = std::thread(&Capture::Run, this, std::move(recording), std::move(on_result));
    return absl::OkStatus();
  }

  // Gives up the result, without waiting for the recording to end.
  void Drop() {
    const std::lock_guard lock(mutex_);
    dropped_ = true;
    profile_.reset();
    changed_.notify_all();
  }

  void Stop() {
    Drop();
    const std::lock_guard control(control_mutex_);
    if (thread_.joinable()) thread_.join();
  }

  CaptureStatus status() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }
  std::shared_ptr<const Profile> profile() const {
    const std::lock_guard lock(mutex_);
    return profile_;
  }
  size_t bytes() const {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }
  bool dropped() const {
    const std::lock_guard lock(mutex_);
    return dropped_;
  }
  // Its thread no longer needs the runner, so the runner may wait for it under its lock.
  bool expired() const { return expired_; }

 private:
  bool ends_early() const { return dropped_ || !status_.error.empty() || !status_.warning.empty(); }

  // They take at most half of what the samples leave, so that they end no capture early.
  size_t RoomForMoments(const Profile& sum) const {
    const size_t samples_bytes =
        HeldBytes(sum) - CountMoments(sum.samples) * sizeof(Profile::Moment);
    return (limits_.max_profile_bytes - std::min(samples_bytes, limits_.max_profile_bytes)) / 2 /
           sizeof(Profile::Moment);
  }

  void Add(const Profile& part) {
    std::unique_lock lock(mutex_);
    if (ends_early()) return;
    const std::shared_ptr<const Profile> earlier = profile_;
    const size_t most_bytes = bytes_ + HeldBytes(part);
    lock.unlock();
    const MemoryGovernor::Reservation reservation = ReserveToCopy(limits_, most_bytes);
    ProfileMerger merger;
    absl::Status merged = earlier ? merger.Add(*earlier) : absl::OkStatus();
    merged.Update(merger.Add(part, selector_));
    auto sum = std::make_shared<Profile>(std::move(merger).Build());
    NoteSelection(selector_, *sum);
    BoundMoments(sum->samples, RoomForMoments(*sum));
    const size_t bytes = HeldBytes(*sum);
    // For adding the next part.
    const absl::Status room =
        limits_.governor != nullptr
            ? limits_.governor->Admit("captures", kWorkingBytesPerByte * bytes)
            : absl::OkStatus();

    lock.lock();
    if (!merged.ok()) {
      status_.error = Message(merged);
    } else if (bytes > limits_.max_profile_bytes) {
      (earlier ? status_.warning : status_.error) = fmt::format(
          "the profile outgrew {} MiB after {:.0f} s; narrow the selector, or lower the frequency",
          limits_.max_profile_bytes >> 20, ToSeconds(earlier ? earlier->duration_ns : 0));
    } else if (!dropped_) {
      profile_ = std::move(sum);
      bytes_ = bytes;
      if (!room.ok() && !stopping_) status_.warning = "it ended early: " + Message(room);
    }
    changed_.notify_all();
  }

  // An error if memory runs short first. A recording grows also between its parts.
  absl::Status AwaitEnd() {
    constexpr int64_t kLookAtMemoryNs = 50 * kMillisecond;
    const int64_t end_ns = MonotonicNs() + status().request.duration_ns;
    while (true) {
      std::unique_lock lock(mutex_);
      const std::chrono::nanoseconds nap(std::min(end_ns - MonotonicNs(), kLookAtMemoryNs));
      if (changed_.wait_for(lock, nap, [this] { return ends_early(); })) return absl::OkStatus();
      lock.unlock();
      if (MonotonicNs() >= end_ns) return absl::OkStatus();
      if (limits_.governor != nullptr) RETURN_IF_ERROR(limits_.governor->Admit("captures", 0));
    }
  }

  void Run(std::unique_ptr<Recording> recording, const std::function<void()>& on_result) {
    const absl::Status room = AwaitEnd();
    std::unique_lock lock(mutex_);
    stopping_ = true;
    lock.unlock();
    recording->Stop();

    lock.lock();
    if (!room.ok()) status_.warning = "it ended early: " + Message(room);
    if (!profile_ && status_.error.empty()) status_.error = "nothing was recorded; try again";
    status_.state = status_.error.empty() ? CaptureState::kDone : CaptureState::kFailed;
    status_.expiry_unix_ns = UnixNs() + limits_.keep_ns;
    lock.unlock();
    on_result();
    recording.reset();  // The kernel is slow to let go, and the result need not wait for that.

    lock.lock();
    changed_.wait_for(lock, std::chrono::nanoseconds(limits_.keep_ns), [this] { return dropped_; });
    dropped_ = true;
    profile_.reset();
    expired_ = true;
  }

  const Selector selector_;
  const CaptureLimits limits_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  CaptureStatus status_;
  std::shared_ptr<const Profile> profile_;
  size_t bytes_ = 0;
  bool stopping_ = false;
  bool dropped_ = false;
  std::atomic<bool> expired_ = false;

  std::mutex control_mutex_;  // Held while the thread is started or awaited.
  std::thread thread_;
};

CaptureRunner::CaptureRunner(StartRecording start_recording, CaptureLimits limits)
    : start_recording_(std::move(start_recording)), limits_(limits) {}

CaptureRunner::~CaptureRunner() { Close(); }

absl::Status CaptureRunner::Admit(const std::shared_ptr<Capture>& capture) {
  const std::lock_guard lock(mutex_);
  if (closed_) return absl::UnavailableError("the agent is stopping");
  ForgetExpired();
  size_t running = 0;
  int spare_hz = limits_.max_total_frequency_hz;
  for (const auto& other : captures_) {
    const CaptureStatus status = other->status();
    if (status.state != CaptureState::kRunning) continue;
    ++running;
    spare_hz -= status.request.frequency_hz;
  }
  if (running >= limits_.max_running) {
    return absl::ResourceExhaustedError(
        fmt::format("{} captures are running already; wait for one to end, or cancel it", running));
  }
  if (capture->status().request.frequency_hz > spare_hz) {
    return absl::ResourceExhaustedError(
        fmt::format("the running captures leave {} of the {} Hz that all may use together; lower "
                    "the frequency, or wait for one to end",
                    spare_hz, limits_.max_total_frequency_hz));
  }
  captures_.push_back(capture);
  return absl::OkStatus();
}

absl::StatusOr<CaptureStatus> CaptureRunner::Start(const CaptureRequest& request) {
  RETURN_IF_ERROR(CheckCaptureLimits(request, limits_));
  ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(request.selector));
  CaptureStatus status{.request = request, .start_unix_ns = UnixNs()};
  ASSIGN_OR_RETURN(status.id, DrawCaptureId());
  // Threads are analysed over their whole time, so the routes apply the other conditions.
  const auto capture = std::make_shared<Capture>(status, selector.OfProcesses(), limits_);
  RETURN_IF_ERROR(Admit(capture));
  absl::Status begun = capture->Begin(start_recording_, [this] {
    const std::lock_guard lock(mutex_);
    MakeRoomForResults();
  });
  if (begun.ok()) return status;
  Forget(capture);
  return begun;
}

void CaptureRunner::MakeRoomForResults() {
  std::vector<std::pair<int64_t, Capture*>> results;
  for (const auto& capture : captures_) {
    const int64_t expiry_unix_ns = capture->status().expiry_unix_ns;
    if (expiry_unix_ns != 0 && !capture->dropped()) {
      results.emplace_back(expiry_unix_ns, capture.get());
    }
  }
  std::ranges::sort(results, std::greater());  // The last to finish comes first.
  size_t count = 0;
  size_t bytes = 0;
  for (const auto& [expiry_unix_ns, capture] : results) {
    bytes += capture->bytes();
    if (++count > limits_.max_kept || bytes > limits_.max_kept_bytes) capture->Drop();
  }
}

void CaptureRunner::ForgetExpired() {
  captures_.remove_if([](const auto& capture) { return capture->expired(); });
}

void CaptureRunner::Forget(const std::shared_ptr<Capture>& capture) {
  capture->Stop();  // It counts against the limits until then.
  const std::lock_guard lock(mutex_);
  captures_.remove(capture);
}

absl::StatusOr<std::shared_ptr<CaptureRunner::Capture>> CaptureRunner::Find(const std::string& id) {
  const std::lock_guard lock(mutex_);
  for (const auto& capture : captures_) {
    if (capture->status().id == id && !capture->dropped()) return capture;
  }
  return absl::NotFoundError(
      "there is no such capture; it may have expired or been cancelled, and GET /api/v1/captures "
      "lists those that there are");
}

std::vector<CaptureStatus> CaptureRunner::List() {
  const std::lock_guard lock(mutex_);
  ForgetExpired();
  std::vector<CaptureStatus> statuses;
  for (const auto& capture : captures_) {
    if (!capture->dropped()) statuses.push_back(capture->status());
  }
  return statuses;
}

absl::StatusOr<CaptureStatus> CaptureRunner::Status(const std::string& id) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Capture> capture, Find(id));
  return capture->status();
}

absl::StatusOr<CaptureResult> CaptureRunner::Result(const std::string& id) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Capture> capture, Find(id));
  const CaptureStatus status = capture->status();
  if (status.state == CaptureState::kRunning) {
    return Failure("the capture is still running; ask again once its status is done");
  }
  if (status.state == CaptureState::kFailed) return Failure("the capture failed: {}", status.error);
  CaptureResult result{.profile = capture->profile()};
  if (!result.profile) return absl::NotFoundError("the capture has just expired; start another");
  result.reservation = ReserveToCopy(limits_, capture->bytes());
  return result;
}

absl::Status CaptureRunner::Cancel(const std::string& id) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Capture> capture, Find(id));
  Forget(capture);
  return absl::OkStatus();
}

void CaptureRunner::Close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const Captures all = std::exchange(captures_, {});
  lock.unlock();
  for (const auto& capture : all) capture->Drop();  // So that they all stop at once.
  for (const auto& capture : all) capture->Stop();
}

}  // namespace everflame
