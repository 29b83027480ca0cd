#include "userspace/metadata/kubernetes/pod_watcher.h"

#include <absl/random/random.h>
#include <pthread.h>
#include <spdlog/spdlog.h>

#include "userspace/base/text.h"
#include "userspace/metadata/kubernetes/pod_logs.h"
#include "userspace/net/backoff.h"

namespace everflame {
namespace {

constexpr int64_t kShortestPauseNs = 250 * kMillisecond;
constexpr int64_t kLongestPauseNs = 30 * kSecond;
constexpr int64_t kDoubtVersionAfterPauses = 2;  // By the third failure.
// Only a watch that lasts this long shows a healthy server. One that ends each at once is not.
constexpr int64_t kHealthyWatchNs = 5 * kSecond;
constexpr int64_t kLogNamesIntervalNs = 2 * kSecond;

const char* OutcomeName(const absl::Status& status) {
  if (status.ok()) return "success";
  if (absl::IsOutOfRange(status)) return "expired";
  if (absl::IsPermissionDenied(status)) return "denied";
  return absl::IsDeadlineExceeded(status) ? "timeout" : "error";
}

}  // namespace

PodWatcher::PodWatcher(Options options, std::shared_ptr<PodDirectory> directory)
    : options_(std::move(options)),
      directory_(std::move(directory)),
      requests_(
          options_.requests, [this] { return stopping_.load(); },
          [this](const char* reason) { Discard(reason); }),
      journal_(options_.data_directory, UnixNs()) {
  for (const std::string& uid : journal_.OptedOutUids()) {
    directory_->Suggest({.uid = uid, .opted_out = true});
  }
  thread_ = std::thread(&PodWatcher::Run, this);
}

void PodWatcher::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void PodWatcher::AwaitFirstResponse(int64_t timeout_ns) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::nanoseconds(timeout_ns), [this] { return has_response_; });
}

PodWatcher::Report PodWatcher::report() const {
  const std::lock_guard lock(mutex_);
  return report_;
}

void PodWatcher::Run() {
  pthread_setname_np(pthread_self(), "everflame-pods");
  absl::BitGen random;
  for (Backoff backoff(kShortestPauseNs, kLongestPauseNs); !stopping_;) {
    absl::Status status = resource_version_.empty() ? List() : absl::OkStatus();
    if (status.ok()) {
      const int64_t start_ns = MonotonicNs();
      status = Watch(absl::Uniform(random, 300, 600));
      if (!absl::IsDeadlineExceeded(status) && MonotonicNs() > start_ns + kHealthyWatchNs) {
        backoff.Reset();
      }
    }
    if (stopping_) return;
    if (absl::IsOutOfRange(status) || absl::IsDeadlineExceeded(status)) resource_version_.clear();
    // A server or a proxy may refuse our version in some other way, and would then do so for ever.
    // One that asks for a pause is only busy, and a list would cost it more.
    const int64_t asked_ns = requests_.retry_after_ns();
    if (!status.ok() && asked_ns == 0 && backoff.pauses() >= kDoubtVersionAfterPauses) {
      resource_version_.clear();
    }
    if (!status.ok() && !absl::IsOutOfRange(status)) SetConnected(status);
    Pause(asked_ns + backoff.NextPauseNs());
  }
}

absl::Status PodWatcher::List() {
  const absl::StatusOr<PodRequests::Listing> listing = requests_.List();
  Count(listing.status());
  RETURN_IF_ERROR(listing.status());
  directory_->KeepOnly(listing->pods, MonotonicNs());
  for (const Pod& pod : listing->pods) Apply(pod, /*is_deleted=*/false);
  journal_.KeepOnly(listing->pods);
  PublishStarts();
  resource_version_ = listing->resource_version;
  uids_in_logs_.clear();
  if (!std::exchange(warned_of_no_pods_, listing->pods.empty()) && listing->pods.empty()) {
    spdlog::warn("kubernetes: no pods are on node {}; if there should be, check --node-name",
                 ToPrintable(options_.requests.schema.node_name));
  }
  return absl::OkStatus();
}

absl::Status PodWatcher::Watch(int seconds) {
  bool has_opened = false;
  absl::Status status = requests_.Watch(
      resource_version_, seconds,
      [&] {
        has_opened = true;
        SetConnected(absl::OkStatus());
      },
      [this](const PodEvent& event) {
        if (!event.resource_version.empty()) resource_version_ = event.resource_version;
        if (event.kind == PodEvent::Kind::kBookmark) return;
        Apply(event.pod, event.kind == PodEvent::Kind::kDeleted);
        PublishStarts();
      });
  // A quiet cluster sends not even bookmarks. A dead connection is silent too, and so is a watch
  // from a future version, as after etcd has been restored. A list tells them apart.
  if (has_opened && absl::IsDeadlineExceeded(status)) {
    resource_version_.clear();
    status = absl::OkStatus();
  }
  Count(status);
  // Logs outlast their pods, and only a list tells which of those have gone.
  if (!uids_in_logs_.empty() && status.ok()) resource_version_.clear();
  return status;
}

void PodWatcher::Apply(const Pod& pod, bool is_deleted) {
  if (!directory_->Put(pod)) return Discard("too_many");
  if (is_deleted) directory_->Remove(pod.uid, MonotonicNs());
  std::optional<PodStart> start = is_deleted ? journal_.Remove(pod) : journal_.Observe(pod);
  if (pod.opted_out) return;
  if (start) starts_.push_back(*std::move(start));
  if (journal_.IsStarting(pod.uid)) options_.on_starting(StartOf(pod));
}

// The record comes first: a crash in between loses a start rather than counting it twice.
void PodWatcher::PublishStarts() {
  const absl::Status saved = journal_.Save();
  if (!std::exchange(warned_of_journal_, !saved.ok()) && !saved.ok()) {
    spdlog::warn("kubernetes: a restart would time some pods again: {}", Message(saved));
  }
  for (const PodStart& start : std::exchange(starts_, {})) options_.on_started(start);
}

void PodWatcher::Count(const absl::Status& outcome) {
  const std::lock_guard lock(mutex_);
  ++report_.requests[OutcomeName(outcome)];
}

void PodWatcher::Discard(const char* reason) {
  const std::lock_guard lock(mutex_);
  ++report_.discarded[reason];
}

void PodWatcher::SetConnected(const absl::Status& status) {
  if (status.ok() && !report().connected) {
    spdlog::info("kubernetes: watching the pods of node {}",
                 ToPrintable(options_.requests.schema.node_name));
    warnings_.Refill();
  } else if (!status.ok() && warnings_.TryTake(MonotonicNs())) {
    spdlog::warn("kubernetes: new pods give no stacks while the API server cannot be read: {}",
                 Message(status));
  }
  if (!status.ok()) ReadLogNames();
  directory_->SetApiServerAway(!status.ok());
  const std::lock_guard lock(mutex_);
  report_.connected = status.ok();
  has_response_ = true;
  changed_.notify_all();
}

// An API server may stay out of reach for good, so the logs must also tell who has gone.
void PodWatcher::ReadLogNames() {
  std::set<std::string> vanished = std::exchange(uids_in_logs_, {});
  for (const Pod& pod : PodsInLogNames(options_.log_directory)) {
    directory_->Suggest(pod);
    vanished.erase(pod.uid);
    uids_in_logs_.insert(pod.uid);
  }
  for (const std::string& uid : vanished) directory_->Remove(uid, MonotonicNs());
}

void PodWatcher::Pause(int64_t duration_ns) {
  for (int64_t left_ns = duration_ns; left_ns > 0; left_ns -= kLogNamesIntervalNs) {
    if (left_ns < duration_ns && !report().connected) ReadLogNames();
    std::unique_lock lock(mutex_);
    const std::chrono::nanoseconds step(std::min(left_ns, kLogNamesIntervalNs));
    if (changed_.wait_for(lock, step, [this] { return stopping_.load(); })) return;
  }
}

}  // namespace everflame
