#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "exporters/push/spool.h"
#include "userspace/base/token_bucket.h"
#include "userspace/profile/sink.h"

namespace everflame {

// Sends windows to one store from a thread of its own.
class Pusher final : public Sink {
 public:
  struct Report {
    ExportCounts counts;
    Spool::Counts disk;
    size_t queue_bytes = 0;
    size_t max_queue_bytes = 0;
    int64_t last_success_unix_ns = 0;
  };

  static absl::StatusOr<std::unique_ptr<Pusher>> Create(Protocol protocol,
                                                        const StoreOptions& options);
  ~Pusher() override;

  // Only before Start().
  void KeepQueueIn(std::string directory) { spool_.emplace(std::move(directory)); }
  void Start();
  void Consume(std::shared_ptr<const Profile> window) override;
  // Lets the thread send what is left until then, on the monotonic clock. Does not wait.
  void StopBy(int64_t deadline_ns);
  void Join();

  const std::string& name() const { return protocol_.name; }
  std::string address() const { return client_->address(); }
  std::string Fingerprint() const { return client_->Fingerprint(); }
  bool wants_steps() const { return protocol_.wants_steps; }
  Report report() const;

 private:
  struct Window {
    std::shared_ptr<const Profile> profile;
    size_t bytes = 0;
  };

  Pusher(Protocol protocol, size_t max_queue_bytes);

  void Run();
  void Restore();
  bool AwaitWork();
  bool TakeWindows();
  bool IsPastDeadline() const;
  void Probe();
  Delivery PostPatiently(const Payload& payload);
  void Send(const Payload& payload);
  void Mirror(const Payload* leaving);
  void Publish();
  void Warn(std::string_view problem);

  const Protocol protocol_;
  const size_t max_queue_bytes_;

  // The thread's own.
  std::unique_ptr<StoreClient> client_;
  Outbox outbox_;
  std::optional<Spool> spool_;
  bool is_pyroscope_ = protocol_.is_pyroscope;
  bool must_probe_ = !protocol_.pyroscope_says.empty();
  bool knows_store_ = false;
  int64_t last_success_unix_ns_ = 0;
  TokenBucket warnings_{60 * kSecond};
  TokenBucket disk_warnings_{600 * kSecond};
  bool warned_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Window> inbox_;  // Holds more than one only while a request is slow.
  size_t inbox_bytes_ = 0;
  uint64_t dropped_windows_ = 0;
  std::optional<int64_t> deadline_ns_;
  Report report_;

  std::thread thread_;
};

}  // namespace everflame
