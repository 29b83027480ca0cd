#include "userspace/agent/captures.h"

#include <malloc.h>

#include <algorithm>

#include "userspace/collector/session/budgets.h"
#include "userspace/config/flags.h"
#include "userspace/kernel/cpus/cpu_list.h"

namespace everflame {
namespace {

// The size of a capture's profile is checked this often.
constexpr int64_t kCaptureWindowNs = 5 * kSecond;
// Beside its buffers: its caches, and the kernel's types while its programs are loaded.
constexpr size_t kCaptureStartBytes = 8 << 20;

class SessionRecording final : public CaptureRunner::Recording {
 public:
  explicit SessionRecording(std::unique_ptr<Session> session) : session_(std::move(session)) {}
  ~SessionRecording() override {
    session_.reset();
    malloc_trim(0);
  }

  void Stop() override { session_->Stop(); }

 private:
  std::unique_ptr<Session> session_;
};

absl::StatusOr<SessionOptions> PlanCapture(SessionOptions options, const CaptureRequest& request,
                                           const Selector& selector) {
  SetEvents(request.events, options);
  if (options.alloc && !options.probe_pauses) {
    return InvalidInput(
        "events: alloc needs probes in the JVM, and this agent runs with --no-jvm-probes");
  }
  options.frequency_hz = request.frequency_hz;
  options.max_depth = static_cast<size_t>(request.max_depth);
  options.rules.Narrow(selector, LabelTypes(options));
  options.window_ns = kCaptureWindowNs;
  options.cut_every_ns = 0;
  options.is_capture = true;
  return options;
}

}  // namespace

std::unique_ptr<CaptureRunner> MakeCaptureRunner(const SessionOptions& options,
                                                 const Session& continuous) {
  SessionOptions base = options;
  base.target = continuous.SameTarget();
  const size_t limit_bytes = options.governor->limit_bytes();
  const CaptureLimits limits{.max_profile_bytes = limit_bytes / 8,
                             .max_kept_bytes = limit_bytes / 4,
                             .governor = options.governor};
  const auto starting = std::make_shared<std::mutex>();
  return std::make_unique<CaptureRunner>(
      [base, starting](const CaptureRequest& request, const Selector& selector,
                       CaptureRunner::Deliver deliver)
          -> absl::StatusOr<std::unique_ptr<CaptureRunner::Recording>> {
        ASSIGN_OR_RETURN(const SessionOptions plan, PlanCapture(base, request, selector));
        const std::lock_guard lock(*starting);  // So that each sees what the last one took.
        const size_t buffer_bytes = BufferBytes(plan, CpusToSample(plan.cpus).size());
        RETURN_IF_ERROR(base.governor->Admit("captures", kCaptureStartBytes + buffer_bytes));
        ASSIGN_OR_RETURN(
            std::unique_ptr<Session> session,
            Session::Start(plan, [deliver = std::move(deliver)](const ProfileBatch& batch) {
              deliver(*batch.profile);
            }));
        return std::make_unique<SessionRecording>(std::move(session));
      },
      limits);
}

}  // namespace everflame
