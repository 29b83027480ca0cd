#pragma once

#include <atomic>
#include <thread>

#include "userspace/base/bounded_queue.h"
#include "userspace/history/store.h"
#include "userspace/profile/sink.h"

namespace everflame {

// Feeds windows to a store on a thread of its own, so that no disk can hold up sampling.
class History final : public Sink {
 public:
  explicit History(std::unique_ptr<HistoryStore> store);
  ~History() override;

  // Stores what is still queued, and takes no more. Fails if any of the history is lost by ending.
  absl::Status Finish();

  void Consume(std::shared_ptr<const Profile> window) override;

  HistoryStore& store() { return *store_; }
  HistoryStats stats() const;

 private:
  const std::unique_ptr<HistoryStore> store_;
  BoundedQueue<std::shared_ptr<const Profile>> queue_{2 * store_->options().max_window_bytes};
  std::atomic<uint64_t> dropped_ = 0;
  std::thread writer_;
};

}  // namespace everflame
