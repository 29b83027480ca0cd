#include "userspace/collector/session/session.h"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <future>

#include "userspace/base/clock.h"
#include "userspace/collector/session/load_shedder.h"
#include "userspace/kernel/cpus/cpu_list.h"
#include "userspace/profile/codec/comments.h"

namespace everflame {
namespace {

// Threads and processes that have ended are forgotten only as a batch ends.
constexpr int64_t kLongestBatchNs = 10 * kSecond;
// A sweep visits every thread, so requests for cuts must not be able to keep us sweeping.
constexpr int64_t kShortestBatchNs = 100 * kMillisecond;
// How long a target's file or memory may take to answer. The ring fills meanwhile.
constexpr int64_t kDrainTimeoutNs = 2 * kSecond;
constexpr int64_t kSymbolizerTimeoutNs = 4 * kSecond;

struct Losses {
  SessionStats stats;
  MemoryGovernor::Sheds sheds;
};

Omissions::Counts Growth(const SessionStats::Counts& before, const SessionStats::Counts& after) {
  Omissions::Counts growth;
  for (const auto& [reason, count] : after) {
    const uint64_t earlier = before.contains(reason) ? before.at(reason) : 0;
    if (count != earlier) growth.emplace(reason, count - earlier);
  }
  return growth;
}

// Some counts mean missing time, which a report must put into words.
std::string_view ExplainDiscard(std::string_view reason, const RuntimeTypes& runtimes) {
  if (reason == ProcessFilter::kProcessesIncludedLate) {
    return "The first seconds of a process are missing: its labels matched only after it had been "
           "left out.";
  }
  if (reason == UndecidedSamples::kStacksOfUnknownPods) {
    return "Some pods have totals but no stacks: the API server has not said whether they opted "
           "out.";
  }
  for (const RuntimeType* runtime : runtimes) {
    if (const std::string_view words = runtime->Explain(reason); !words.empty()) return words;
  }
  return {};
}

Omissions LastingOmissions(const Programs& programs) {
  if (programs.left_out_children().empty()) return {};
  return {.left_out_children = {programs.left_out_children()}};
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
        lasting_omissions_(LastingOmissions(source->programs())),
        runtimes_(options.runtimes),
        kernel_bytes_(static_cast<int64_t>(source->KernelBytes())),
        window_ns_(options.window_ns),
        cut_every_ns_(options.cut_every_ns),
        max_pending_bytes_(budgets.max_pending_bytes),
        is_capture_(options.is_capture),
        governor_(options.governor),
        deliver_(std::move(deliver)),
        sampler_(std::in_place, std::move(source), budgets),
        shedder_(options.governor, options.window_ns != 0, options.is_capture),
        assembler_(budgets.profile),
        batches_(budgets.max_queued_bytes) {
    if (governor_ == nullptr) return;
    sampler_->ReviewWith([this] {
      reviewed_ns_ = MonotonicNs();
      shedder_.Step(*sampler_, batches_);
    });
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
    for (const std::string& line : DescribeOmissions(lasting_omissions_)) spdlog::warn("{}", line);
    described_ = LossesSoFar();
    drainer_.emplace("everflame-drain", kDrainTimeoutNs, [this] { Drain(); });
    RETURN_IF_ERROR(begun_future_.get());
    symbolizer_.emplace("everflame-name", kSymbolizerTimeoutNs, [this] { Symbolize(); });
    return absl::OkStatus();
  }

  uint64_t RequestCut() override {
    const uint64_t cut = ++requested_cuts_;
    sampler_->Wake();
    return cut;
  }

  SessionStats stats() const override {
    const std::lock_guard lock(stats_mutex_);
    SessionStats stats = stats_;
    stats.updated_ns = std::max(stats.updated_ns, reviewed_ns_.load());
    return stats;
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
    int64_t window_end_ns = window_ns_ == 0 ? INT64_MAX : sampler_->batch_start_ns() + window_ns_;
    int64_t cut_ns = cut_every_ns_ == 0 ? INT64_MAX : sampler_->batch_start_ns() + cut_every_ns_;
    uint64_t served_cuts = 0;
    while (!stopping_) {
      const auto batch_end_ns = [&] {
        const int64_t longest_ns =
            requested_cuts_ > served_cuts ? kShortestBatchNs : kLongestBatchNs;
        return std::min({window_end_ns, cut_ns, sampler_->batch_start_ns() + longest_ns});
      };
      const int64_t next_review_ns =
          shedder_.is_short_of_memory() ? MonotonicNs() + kSecond / 2 : INT64_MAX;
      sampler_->Step(std::min(batch_end_ns(), next_review_ns));
      shedder_.Step(*sampler_, batches_);
      const int64_t now_ns = MonotonicNs();
      const bool is_short = shedder_.is_short_of_memory();
      const bool is_full = sampler_->PendingBytes() > max_pending_bytes_ / (is_short ? 4 : 1);
      if (now_ns >= batch_end_ns() || is_full || sampler_->WantsBatchEnd()) {
        const bool ends_window = now_ns >= window_end_ns || (is_full && is_short);
        while (window_end_ns <= now_ns) window_end_ns += window_ns_;
        while (cut_ns <= now_ns) cut_ns += cut_every_ns_;
        served_cuts = requested_cuts_;
        batches_.Push({sampler_->EndBatch(/*is_last=*/false), served_cuts, ends_window});
        shedder_.EndBatch(stats_.threads);
      }
      PublishStats();
    }
    QueuedBatch last{sampler_->EndBatch(/*is_last=*/true), requested_cuts_, true};
    PublishStats();  // For its omissions.
    batches_.Finish(std::move(last));
    PublishStats();
  }

  void PublishStats() {
    SessionStats stats = sampler_->stats();
    batches_.FillIn(stats);
    stats.discarded["reads_that_hung"] = shedder_.hung_calls();
    const std::lock_guard lock(stats_mutex_);
    stats_ = std::move(stats);
  }

  Losses LossesSoFar() const {
    return {stats(), governor_ != nullptr ? governor_->sheds() : MemoryGovernor::Sheds()};
  }

  Profile FinishProfile() {
    Profile profile = assembler_->Finish();
    const Losses before = std::exchange(described_, LossesSoFar());
    profile.omissions.lost_samples = Growth(before.stats.lost, described_.stats.lost);
    profile.omissions.discarded = Growth(before.stats.discarded, described_.stats.discarded);
    profile.omissions.shed = Growth(before.sheds, described_.sheds);
    profile.omissions.Add(lasting_omissions_);
    for (const auto& [reason, count] : profile.omissions.discarded) {
      const std::string_view words = ExplainDiscard(reason, runtimes_);
      if (!words.empty()) profile.comments.emplace_back(words);
    }
    for (const Limitation& limit : limitations_) profile.comments.push_back(limit.Describe());
    return profile;
  }

  void Symbolize() {
    while (std::optional<QueuedBatch> batch = batches_.Pop()) {
      if (batch->only_releases_caches) {
        assembler_->ReleaseCaches();
        malloc_trim(0);
        continue;
      }
      AddExclusively(std::exchange(batch->raw, {}));
      if (window_ns_ == 0 && !batch->ends_window) continue;
      deliver_({.profile = std::make_shared<const Profile>(FinishProfile()),
                .usage = assembler_->TakeUsage(),
                .last_cut = batch->last_cut,
                .ends_window = batch->ends_window});
      if (batch->ends_window) TrimNowAndThen();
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

  // Only one capture at a time may have DWARF in memory.
  void AddExclusively(const RawBatch& raw) {
    static std::mutex capturing;
    const auto lock = is_capture_ ? std::unique_lock(capturing) : std::unique_lock<std::mutex>();
    assembler_->Add(raw);
  }

  const Target same_target_;
  const std::vector<Limitation> limitations_;
  const Omissions lasting_omissions_;
  const RuntimeTypes runtimes_;
  const int64_t kernel_bytes_;
  const int64_t window_ns_;
  const int64_t cut_every_ns_;
  const size_t max_pending_bytes_;
  const bool is_capture_;
  MemoryGovernor* const governor_;
  const Deliver deliver_;

  std::optional<Sampler> sampler_;  // The draining thread's.
  LoadShedder shedder_;
  std::optional<ProfileAssembler> assembler_;  // The symbolizing thread's.
  Losses described_;
  size_t trimmed_bytes_ = 0;
  int64_t trimmed_ns_ = 0;

  BatchQueue batches_;
  std::promise<absl::Status> begun_;
  std::future<absl::Status> begun_future_ = begun_.get_future();
  std::atomic<uint64_t> requested_cuts_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<int64_t> reviewed_ns_ = 0;  // A long drain is no stall.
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
  budgets.recorder.clocks_omit_interrupts = source->features().clocks_omit_interrupts;
  auto session =
      std::make_unique<ThreadedSession>(options, budgets, std::move(source), std::move(deliver));
  RETURN_IF_ERROR(session->Begin());
  return session;
}

}  // namespace everflame
