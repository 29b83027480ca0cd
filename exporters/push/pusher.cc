#include "exporters/push/pusher.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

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
  for (std::deque<Window> windows; AwaitWork(windows);) {
    for (; !windows.empty(); windows.pop_front()) {
      outbox_.Add(*windows.front().profile, MonotonicNs());
    }
    const Payload* payload = outbox_.Due(MonotonicNs());
    Publish();
    if (payload != nullptr) Send(*payload);
    Publish();
  }
  const std::lock_guard lock(mutex_);
  if (const size_t unsent = outbox_.size() + inbox_.size(); unsent > 0) {
    spdlog::warn("{}: stopping with {} requests unsent", name(), unsent);
  }
}

// Returns false when it is time to stop.
bool Pusher::AwaitWork(std::deque<Window>& windows) {
  std::unique_lock lock(mutex_);
  while (true) {
    const int64_t now_ns = MonotonicNs();
    if (deadline_ns_) {
      outbox_.Hurry();
      if (std::max(now_ns, outbox_.next_attempt_ns()) >= *deadline_ns_) return false;
      if (inbox_.empty() && outbox_.empty()) return false;
    }
    if (!inbox_.empty() || (!outbox_.empty() && outbox_.next_attempt_ns() <= now_ns)) break;
    if (outbox_.empty()) {
      changed_.wait(lock);
    } else {
      changed_.wait_for(lock, std::chrono::nanoseconds(outbox_.next_attempt_ns() - now_ns));
    }
  }
  windows.swap(inbox_);
  inbox_bytes_ = 0;
  return true;
}

void Pusher::Send(const Payload& payload) {
  const Delivery delivery = client_->Post(payload.Body(), [this] {
    const std::lock_guard lock(mutex_);
    return deadline_ns_ && MonotonicNs() >= *deadline_ns_;
  });
  outbox_.Report(delivery, MonotonicNs());
  if (delivery.result != Delivery::kStored) return Warn(delivery.problem);
  last_success_unix_ns_ = UnixNs();
  if (std::exchange(warned_, false)) spdlog::info("{}: {} takes data again", name(), address());
}

void Pusher::Publish() {
  const std::lock_guard lock(mutex_);
  report_ = {.counts = outbox_.counts(),
             .queue_bytes = outbox_.bytes(),
             .last_success_unix_ns = last_success_unix_ns_};
}

void Pusher::Warn(std::string_view problem) {
  if (!warnings_.TryTake(MonotonicNs())) return;
  warned_ = true;
  spdlog::warn("{}: cannot push to {}: {}", name(), address(), problem);
}

}  // namespace everflame
