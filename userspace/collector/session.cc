#include "userspace/collector/session.h"

#include <malloc.h>
#include <pthread.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <thread>

#include "userspace/base/bounded_queue.h"
#include "userspace/base/clock.h"
#include "userspace/collector/sampler.h"
#include "userspace/kernel/perf_event.h"

namespace everflame {
namespace {

// Threads and processes that have ended are forgotten only as a period ends.
constexpr int64_t kLongestPeriodNs = 10 * kSecond;
// A sweep visits every thread, so requests for cuts must not be able to keep us sweeping.
constexpr int64_t kShortestPeriodNs = 100 * kMillisecond;

// What a reader of the profile should know about the losses between two moments.
std::vector<std::string> DescribeLosses(const Health& before, const Health& after) {
  std::vector<std::string> notes;
  const auto describe = [&](const char* what, Health::Counts earlier, const Health::Counts& later) {
    for (const auto& [reason, count] : later) {
      if (count == earlier[reason]) continue;
      notes.push_back(fmt::format("{} ({}): {}", what, reason, count - earlier[reason]));
    }
  };
  describe("samples lost", before.lost, after.lost);
  describe("discarded", before.discarded, after.discarded);
  return notes;
}

// Only the kernel knows which children the listed processes have had.
Target SameTargetAs(const Target& target, const Programs& programs) {
  if (target.kind == TARGET_NAMESPACE || target.kind == TARGET_CGROUP) return target;
  return {.kind = TARGET_SHARED, .shared_threads_fd = programs.threads_fd()};
}

class ThreadedSession final : public Session {
 public:
  ThreadedSession(const SessionOptions& options, const Budgets& budgets,
                  std::unique_ptr<KernelSource> source, Deliver deliver)
      : same_target_(SameTargetAs(options.target, source->programs())),
        window_ns_(options.window_ns),
        max_pending_bytes_(budgets.max_pending_bytes),
        deliver_(std::move(deliver)),
        sampler_(std::move(source), budgets),
        maker_(budgets.profile),
        periods_(budgets.max_queued_bytes) {
    if (options.offcpu) hook_limit_ = ResumeHookLimit(sampler_.features().resume_hook);
  }
  ~ThreadedSession() override { ThreadedSession::Stop(); }

  absl::Status Begin() {
    if (hook_limit_) spdlog::warn("{}", *hook_limit_);
    RETURN_IF_ERROR(sampler_.Begin());
    PublishHealth();
    drainer_ = std::thread([this] { Drain(); });
    namer_ = std::thread([this] { Name(); });
    pthread_setname_np(drainer_.native_handle(), "everflame-drain");
    pthread_setname_np(namer_.native_handle(), "everflame-name");
    return absl::OkStatus();
  }

  uint64_t RequestCut() override {
    const uint64_t cut = ++requested_cuts_;
    sampler_.Wake();
    return cut;
  }

  Health health() const override {
    const std::lock_guard lock(health_mutex_);
    return health_;
  }

  Target SameTarget() const override { return same_target_; }

  void Stop() override {
    if (!drainer_.joinable()) return;
    stopping_ = true;
    sampler_.Wake();
    drainer_.join();
    periods_.Close();
    namer_.join();
  }

 private:
  struct Period {
    RawProfile raw;
    uint64_t last_cut = 0;
    bool ends_window = false;
  };

  void Drain() {
    int64_t window_end_ns = window_ns_ == 0 ? INT64_MAX : sampler_.period_start_ns() + window_ns_;
    uint64_t served_cuts = 0;
    while (!stopping_) {
      const auto period_end_ns = [&] {
        const int64_t longest_ns =
            requested_cuts_ > served_cuts ? kShortestPeriodNs : kLongestPeriodNs;
        return std::min(window_end_ns, sampler_.period_start_ns() + longest_ns);
      };
      sampler_.Step(period_end_ns());
      const int64_t now_ns = MonotonicNs();
      if (now_ns >= period_end_ns() || sampler_.PendingBytes() > max_pending_bytes_) {
        const bool ends_window = now_ns >= window_end_ns;
        while (window_end_ns <= now_ns) window_end_ns += window_ns_;
        served_cuts = requested_cuts_;
        Hand({sampler_.EndPeriod(/*is_last=*/false), served_cuts, ends_window}, /*must=*/false);
      }
      PublishHealth();
    }
    Period last{sampler_.EndPeriod(/*is_last=*/true), requested_cuts_, true};
    PublishHealth();
    Hand(std::move(last), /*must=*/true);
  }

  void Hand(Period period, bool must) {
    while (!periods_.TryPush(period, period.raw.bytes)) {
      if (!must) {
        lost_in_queue_ += period.raw.stacks_taken;
        return;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  void PublishHealth() {
    Health health = sampler_.health();
    health.lost["naming_too_slow"] = lost_in_queue_;
    const std::lock_guard lock(health_mutex_);
    health_ = std::move(health);
  }

  void Name() {
    Health described;
    while (std::optional<Period> period = periods_.Pop()) {
      maker_.Add(std::exchange(period->raw, {}));
      if (window_ns_ == 0 && !period->ends_window) continue;
      const Health now = health();
      std::vector<std::string> comments = DescribeLosses(std::exchange(described, now), now);
      if (hook_limit_) comments.push_back(*hook_limit_);
      deliver_({.profile = std::make_shared<const Profile>(maker_.Finish(std::move(comments))),
                .last_cut = period->last_cut,
                .ends_window = period->ends_window});
      // The allocator would otherwise keep the memory of the busiest window for good.
      if (period->ends_window) malloc_trim(0);
    }
  }

  const Target same_target_;
  const int64_t window_ns_;
  const size_t max_pending_bytes_;
  const Deliver deliver_;
  std::optional<std::string> hook_limit_;

  Sampler sampler_;  // The draining thread's.
  uint64_t lost_in_queue_ = 0;
  ProfileMaker maker_;  // The naming thread's.

  BoundedQueue<Period> periods_;
  std::atomic<uint64_t> requested_cuts_ = 0;
  std::atomic<bool> stopping_ = false;
  mutable std::mutex health_mutex_;
  Health health_;

  std::thread drainer_;
  std::thread namer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::Start(const SessionOptions& options,
                                                        Deliver deliver) {
  const Budgets budgets = PlanBudgets(options, OnlineCpus().size(), sysconf(_SC_OPEN_MAX));
  ASSIGN_OR_RETURN(std::unique_ptr<KernelSource> source, KernelSource::Open(budgets.kernel));
  auto session =
      std::make_unique<ThreadedSession>(options, budgets, std::move(source), std::move(deliver));
  RETURN_IF_ERROR(session->Begin());
  return session;
}

}  // namespace everflame
