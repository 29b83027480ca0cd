#include "userspace/collector/session/session.h"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <future>

#include "userspace/base/clock.h"
#include "userspace/collector/session/load_shedder.h"
#include "userspace/kernel/cpus/cpu_list.h"

namespace everflame {
namespace {

// Threads and processes that have ended are forgotten only as a period ends.
constexpr int64_t kLongestPeriodNs = 10 * kSecond;
// A sweep visits every thread, so requests for cuts must not be able to keep us sweeping.
constexpr int64_t kShortestPeriodNs = 100 * kMillisecond;
// How long a target's file or memory may take to answer. The ring fills meanwhile.
constexpr int64_t kDrainTimeoutNs = 2 * kSecond;
constexpr int64_t kSymbolizerTimeoutNs = 4 * kSecond;

struct Losses {
  SessionStats stats;
  MemoryGovernor::Sheds sheds;
};

// Counts that mean missing time, which a report must put into words.
constexpr std::pair<std::string_view, std::string_view> kExplainedDiscards[] = {
    {ProcessFilter::kJvmsStillStarting,
     "A JVM was left out: it was still starting, so its service_name was not known. Record for "
     "longer, or select it by pid or runtime."},
    {ProcessFilter::kProcessesIncludedLate,
     "The first seconds of a process are missing: its labels matched only after it had been left "
     "out."},
    {JvmProbes::kStartUpsNotProbed,
     "What a JVM allocated while it started is missing: it was probed only afterwards."}};

// What a reader of the profile should know about the losses between two moments.
std::vector<std::string> DescribeLosses(const Losses& before, const Losses& after) {
  std::vector<std::string> notes;
  const auto describe = [&](const char* what, SessionStats::Counts earlier,
                            const SessionStats::Counts& later) {
    for (const auto& [reason, count] : later) {
      if (count == earlier[reason]) continue;
      notes.push_back(fmt::format("{} ({}): {}", what, reason, count - earlier[reason]));
      for (const auto& [explained, sentence] : kExplainedDiscards) {
        if (reason == explained) notes.emplace_back(sentence);
      }
    }
  };
  describe("samples lost", before.stats.lost, after.stats.lost);
  describe("discarded", before.stats.discarded, after.stats.discarded);
  describe("discarded for the memory limit", before.sheds, after.sheds);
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
        limitations_(source->Limitations()),
        kernel_bytes_(static_cast<int64_t>(source->KernelBytes())),
        window_ns_(options.window_ns),
        max_pending_bytes_(budgets.max_pending_bytes),
        is_capture_(options.is_capture),
        governor_(options.governor),
        deliver_(std::move(deliver)),
        sampler_(std::in_place, std::move(source), budgets),
        shedder_(options.governor, options.window_ns != 0, options.is_capture),
        assembler_(budgets.profile),
        periods_(budgets.max_queued_bytes) {
    if (governor_ == nullptr) return;
    sampler_->ReviewWith([this] { shedder_.Step(*sampler_, periods_); });
    governor_->AddKernelBytes(kernel_bytes_);
  }
  ~ThreadedSession() override {
    ThreadedSession::Stop();
    if (governor_ != nullptr) governor_->AddKernelBytes(-kernel_bytes_);
    // Closing the targets' files can hang too.
    const GuardedThread closer("everflame-close", kDrainTimeoutNs, [this] {
      assembler_.reset();
      sampler_.reset();
    });
  }

  absl::Status Begin() {
    for (const Limitation& limit : limitations_) {
      spdlog::log(limit.is_intended ? spdlog::level::info : spdlog::level::warn, limit.Describe());
    }
    described_ = LossesSoFar();
    drainer_.emplace("everflame-drain", kDrainTimeoutNs, [this] { Drain(); });
    RETURN_IF_ERROR(begun_future_.get());
    symbolizer_.emplace("everflame-name", kSymbolizerTimeoutNs, [this] { Name(); });
    return absl::OkStatus();
  }

  uint64_t RequestCut() override {
    const uint64_t cut = ++requested_cuts_;
    sampler_->Wake();
    return cut;
  }

  SessionStats stats() const override {
    const std::lock_guard lock(stats_mutex_);
    return stats_;
  }

  Target SameTarget() const override { return same_target_; }

  void Stop() override {
    stopping_ = true;
    sampler_->Wake();
    drainer_.reset();
    symbolizer_.reset();
  }

 private:
  void Drain() {
    const absl::Status status = sampler_->Begin();
    PublishStats();
    begun_.set_value(status);
    if (!status.ok()) return;
    int64_t window_end_ns = window_ns_ == 0 ? INT64_MAX : sampler_->period_start_ns() + window_ns_;
    uint64_t served_cuts = 0;
    while (!stopping_) {
      const auto period_end_ns = [&] {
        const int64_t longest_ns =
            requested_cuts_ > served_cuts ? kShortestPeriodNs : kLongestPeriodNs;
        return std::min(window_end_ns, sampler_->period_start_ns() + longest_ns);
      };
      const int64_t next_review_ns =
          shedder_.is_short_of_memory() ? MonotonicNs() + kSecond / 2 : INT64_MAX;
      sampler_->Step(std::min(period_end_ns(), next_review_ns));
      shedder_.Step(*sampler_, periods_);
      const int64_t now_ns = MonotonicNs();
      const bool is_short = shedder_.is_short_of_memory();
      const bool is_full = sampler_->PendingBytes() > max_pending_bytes_ / (is_short ? 4 : 1);
      if (now_ns >= period_end_ns() || is_full || sampler_->WantsPeriodEnd()) {
        const bool ends_window = now_ns >= window_end_ns || (is_full && is_short);
        while (window_end_ns <= now_ns) window_end_ns += window_ns_;
        served_cuts = requested_cuts_;
        periods_.Push({sampler_->EndPeriod(/*is_last=*/false), served_cuts, ends_window});
        shedder_.EndPeriod(stats_.threads);
      }
      PublishStats();
    }
    Period last{sampler_->EndPeriod(/*is_last=*/true), requested_cuts_, true};
    PublishStats();  // For its comments.
    periods_.Finish(std::move(last));
    PublishStats();
  }

  void PublishStats() {
    SessionStats stats = sampler_->stats();
    periods_.FillIn(stats);
    stats.discarded["reads_that_hung"] = shedder_.hung_calls();
    const std::lock_guard lock(stats_mutex_);
    stats_ = std::move(stats);
  }

  Losses LossesSoFar() const {
    return {stats(), governor_ != nullptr ? governor_->sheds() : MemoryGovernor::Sheds()};
  }

  void Name() {
    while (std::optional<Period> period = periods_.Pop()) {
      if (period->only_releases_caches) {
        assembler_->ReleaseCaches();
        malloc_trim(0);
        continue;
      }
      AddInTurn(std::exchange(period->raw, {}));
      if (window_ns_ == 0 && !period->ends_window) continue;
      const Losses now = LossesSoFar();
      std::vector<std::string> comments = DescribeLosses(std::exchange(described_, now), now);
      for (const Limitation& limit : limitations_) comments.push_back(limit.Describe());
      deliver_({.profile = std::make_shared<const Profile>(assembler_->Finish(std::move(comments))),
                .usage = assembler_->TakeUsage(),
                .last_cut = period->last_cut,
                .ends_window = period->ends_window});
      if (period->ends_window) TrimNowAndThen();
    }
  }

  // The allocator would otherwise keep the memory of the busiest window for good. What each window
  // needs mostly stays, since faulting it in again costs as much as filling it.
  void TrimNowAndThen() {
    constexpr size_t kSlackBytes = 6 << 20;
    const bool has_grown = ResidentBytes() >= trimmed_bytes_ + kSlackBytes;
    if (!has_grown && MonotonicNs() < trimmed_ns_ + 60 * kSecond) return;
    malloc_trim(0);
    trimmed_ns_ = MonotonicNs();
    trimmed_bytes_ = ResidentBytes();
  }

  // Captures take turns, so that only one at a time has DWARF in memory.
  void AddInTurn(const RawProfile& raw) {
    static std::mutex turn;
    const auto lock = is_capture_ ? std::unique_lock(turn) : std::unique_lock<std::mutex>();
    assembler_->Add(raw);
  }

  const Target same_target_;
  const std::vector<Limitation> limitations_;
  const int64_t kernel_bytes_;
  const int64_t window_ns_;
  const size_t max_pending_bytes_;
  const bool is_capture_;
  MemoryGovernor* const governor_;
  const Deliver deliver_;

  std::optional<Sampler> sampler_;  // The draining thread's.
  LoadShedder shedder_;
  std::optional<ProfileAssembler> assembler_;  // The naming thread's.
  Losses described_;
  size_t trimmed_bytes_ = 0;
  int64_t trimmed_ns_ = 0;

  BatchQueue periods_;
  std::promise<absl::Status> begun_;
  std::future<absl::Status> begun_future_ = begun_.get_future();
  std::atomic<uint64_t> requested_cuts_ = 0;
  std::atomic<bool> stopping_ = false;
  mutable std::mutex stats_mutex_;
  SessionStats stats_;

  std::optional<GuardedThread> drainer_;
  std::optional<GuardedThread> symbolizer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::Start(const SessionOptions& options,
                                                        Deliver deliver) {
  const size_t cpus = CpusToSample(options.cpus).size();
  Budgets budgets = PlanBudgets(options, cpus, sysconf(_SC_OPEN_MAX));
  budgets.recorder.all_cpus_sampled = cpus == OnlineCpus().size();
  ASSIGN_OR_RETURN(std::unique_ptr<KernelSource> source, KernelSource::Open(budgets.kernel));
  auto session =
      std::make_unique<ThreadedSession>(options, budgets, std::move(source), std::move(deliver));
  RETURN_IF_ERROR(session->Begin());
  return session;
}

}  // namespace everflame
