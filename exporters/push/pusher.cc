#include "exporters/push/pusher.h"

#include <absl/strings/match.h>
#include <pthread.h>
#include <spdlog/spdlog.h>

#include "userspace/base/text.h"
#include "userspace/profile/codec/gzip.h"

namespace everflame {

absl::StatusOr<std::unique_ptr<Pusher>> Pusher::Create(Protocol protocol,
                                                       const StoreOptions& options) {
  std::unique_ptr<Pusher> pusher(new Pusher(std::move(protocol), options.max_queue_bytes));
  ASSIGN_OR_RETURN(pusher->client_, StoreClient::Create(options, pusher->protocol_));
  return pusher;
}

Pusher::Pusher(Protocol protocol, size_t max_queue_bytes)
    : protocol_(std::move(protocol)),
      max_queue_bytes_(max_queue_bytes),
      outbox_(protocol_, max_queue_bytes) {}

Pusher::~Pusher() {
  StopBy(0);
  Join();
}

void Pusher::Start() { thread_ = std::thread(&Pusher::Run, this); }

void Pusher::Consume(std::shared_ptr<const Profile> window) {
  const size_t bytes = HeldBytes(*window);
  const std::lock_guard lock(mutex_);
  while (!inbox_.empty() && (protocol_.is_cumulative || inbox_bytes_ + bytes > max_queue_bytes_)) {
    if (!protocol_.is_cumulative) ++dropped_windows_;
    inbox_bytes_ -= inbox_.front().bytes;
    inbox_.pop_front();
  }
  inbox_.push_back({std::move(window), bytes});
  inbox_bytes_ += bytes;
  changed_.notify_one();
}

void Pusher::StopBy(int64_t deadline_ns) {
  const std::lock_guard lock(mutex_);
  deadline_ns_ = deadline_ns;
  changed_.notify_one();
}

void Pusher::Join() {
  if (thread_.joinable()) thread_.join();
}

Pusher::Report Pusher::report() const {
  const std::lock_guard lock(mutex_);
  Report report = report_;
  report.counts.dropped += dropped_windows_;
  report.max_queue_bytes = max_queue_bytes_;
  return report;
}

void Pusher::Run() {
  pthread_setname_np(pthread_self(), name().substr(0, 15).c_str());
  if (spool_) Restore();
  while (AwaitWork()) {
    TakeWindows();
    const Payload* payload = outbox_.Due(MonotonicNs());
    Mirror(must_probe_ ? nullptr : payload);
    if (payload == nullptr) continue;
    if (must_probe_) {
      Probe();
    } else {
      Send(*payload);
    }
  }
  TakeWindows();
  Mirror(nullptr);
  if (outbox_.empty()) return;
  spdlog::log(spool_ ? spdlog::level::info : spdlog::level::warn,
              "{}: stopping with {} requests unsent{}", name(), outbox_.size(),
              spool_ ? ", which wait on disk" : "");
}

void Pusher::Restore() {
  spool_->Restore(protocol_, outbox_, MonotonicNs());
  if (!outbox_.empty()) spdlog::info("{}: {} requests wait on disk", name(), outbox_.size());
  if (const uint64_t damaged = spool_->counts().damaged; damaged != 0) {
    spdlog::warn("{}: deleted {} damaged files of its queue", name(), damaged);
  }
  Mirror(nullptr);
}

// Returns false when it is time to stop.
bool Pusher::AwaitWork() {
  // What can wait on disk had better not be cut off, when nobody would know whether it arrived.
  const int64_t margin_ns = spool_ ? 2 * kSecond : 0;
  std::unique_lock lock(mutex_);
  while (true) {
    const int64_t now_ns = MonotonicNs();
    if (deadline_ns_) {
      outbox_.Hurry();
      if (std::max(now_ns, outbox_.next_attempt_ns()) >= *deadline_ns_ - margin_ns) return false;
      if (inbox_.empty() && outbox_.empty()) return false;
    }
    if (!inbox_.empty() || (!outbox_.empty() && outbox_.next_attempt_ns() <= now_ns)) return true;
    if (outbox_.empty()) {
      changed_.wait(lock);
    } else {
      changed_.wait_for(lock, std::chrono::nanoseconds(outbox_.next_attempt_ns() - now_ns));
    }
  }
}

// Returns whether there were any.
bool Pusher::TakeWindows() {
  std::deque<Window> windows;
  {
    const std::lock_guard lock(mutex_);
    windows.swap(inbox_);
    inbox_bytes_ = 0;
  }
  if (windows.empty()) return false;
  for (; !windows.empty(); windows.pop_front())
    outbox_.Add(*windows.front().profile, MonotonicNs());
  return true;
}

bool Pusher::IsPastDeadline() const {
  const std::lock_guard lock(mutex_);
  return deadline_ns_ && MonotonicNs() >= *deadline_ns_;
}

void Pusher::Probe() {
  const Delivery delivery =
      client_->Post(protocol_.is_gzipped ? Gzip("") : "", [this] { return IsPastDeadline(); });
  must_probe_ = !delivery.has_response;
  if (delivery.has_response) {
    // A proxy's 503 says nothing about what is behind it.
    knows_store_ = delivery.result != Delivery::kUnavailable;
    if (knows_store_) is_pyroscope_ = absl::StrContains(delivery.problem, protocol_.pyroscope_says);
    return;
  }
  outbox_.Report(delivery, MonotonicNs());
  Warn(delivery.problem);
  Publish();
}

// A store that hangs works through what it was sent when it wakes, and none knows a request that
// comes again. So the request stays open until the store has responded to an empty one, and for one
// more timeout.
Delivery Pusher::PostPatiently(const Payload& payload) {
  const auto cancelled = [this] { return IsPastDeadline(); };
  // Prometheus ignores a sample that it has, and a trace keeps its IDs.
  if (protocol_.is_cumulative) return client_->Post(payload.Body(), cancelled);
  bool responds = false;
  bool gave_up = false;
  int64_t next_step_ns = 0;
  const auto keeps_waiting = [&] {
    if (TakeWindows()) Mirror(&payload);
    const int64_t now_ns = MonotonicNs();
    if (now_ns < next_step_ns) return true;
    gave_up = responds;
    if (gave_up) return false;
    Warn("no response in time; still waiting for it");
    outbox_.CountTimeout();
    Publish();
    responds = client_->Responds(cancelled);
    next_step_ns = (responds ? MonotonicNs() : now_ns) + client_->timeout_ns();
    return true;
  };
  Delivery delivery = is_pyroscope_ ? client_->PostSeries(payload, cancelled, keeps_waiting)
                                    : client_->Post(payload.Body(), cancelled, keeps_waiting);
  delivery.was_ignored = gave_up;
  return delivery;
}

void Pusher::Send(const Payload& payload) {
  const Delivery delivery = PostPatiently(payload);
  // After a failure, another program may be running there.
  if (delivery.result != Delivery::kStored && delivery.refusals.size() == 0) knows_store_ = false;
  must_probe_ = !protocol_.pyroscope_says.empty() && !knows_store_;
  if (delivery.is_unconfirmed && !protocol_.is_cumulative && IsPastDeadline()) {
    outbox_.Report({.result = Delivery::kRejected}, MonotonicNs());
    if (spool_) spool_->LeaveUnconfirmed();
    return Warn(delivery.problem);
  }
  const uint64_t stored = outbox_.counts().success;
  outbox_.Report(delivery, MonotonicNs());
  if (outbox_.counts().success != stored) last_success_unix_ns_ = UnixNs();
  Mirror(nullptr);
  if (delivery.result != Delivery::kStored) return Warn(delivery.problem);
  if (std::exchange(warned_, false)) spdlog::info("{}: {} takes data again", name(), address());
}

void Pusher::Mirror(const Payload* leaving) {
  const absl::Status status =
      spool_ ? spool_->Mirror(outbox_, leaving, MonotonicNs()) : absl::OkStatus();
  if (!status.ok() && disk_warnings_.TryTake(MonotonicNs())) {
    spdlog::warn("{}: the queue would not survive a restart: {}", name(),
                 ToPrintable(Message(status)));
  }
  Publish();
}

void Pusher::Publish() {
  const std::lock_guard lock(mutex_);
  report_ = {.counts = outbox_.counts(),
             .disk = spool_ ? spool_->counts() : Spool::Counts(),
             .queue_bytes = outbox_.bytes(),
             .last_success_unix_ns = last_success_unix_ns_};
}

void Pusher::Warn(std::string_view problem) {
  if (!warnings_.TryTake(MonotonicNs())) return;
  warned_ = true;
  spdlog::warn("{}: cannot push to {}: {}", name(), address(), problem);
}

}  // namespace everflame
