#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include "userspace/collector/record/tracked_thread.h"

namespace everflame {

// Finds out whom the threads wait for that one sweep has found at locks, and which of them are
// deadlocked. Their checkpoints wait here for the sweep's end: only then is each one known to have
// been blocked before any owner is read.
class LockSweep {
 public:
  using Threads = absl::node_hash_map<uint64_t, TrackedThread>;
  struct Waiter {
    TrackedThread* thread = nullptr;
    Checkpoint checkpoint;
    bool is_dormant = false;  // It has not run since the sweep before.
    bool is_exiting = false;
    bool ends_batch = false;
  };

  bool is_full() const { return waiters_.size() >= kMaxWaiters; }
  // Its thread must have a `lock`, and must stay until it is taken again.
  void Add(uint64_t thread_key, Waiter&& waiter) {
    waiters_.emplace(thread_key, std::move(waiter));
  }
  // For when it turns out to have gone on.
  std::optional<Waiter> Take(uint64_t thread_key);
  // Gives back all, with labels on their waits.
  void Finish(const Threads& threads, const KernelControl& kernel,
              absl::FunctionRef<void(const Waiter&)> take);

 private:
  static constexpr size_t kMaxWaiters = 16384;

  struct Edge {
    Waiter* waiter = nullptr;
    LockOwner lock;
    uint64_t owner_key = 0;
    const TrackedThread* owner = nullptr;
    bool was_blocked = false;  // While all owners were read.
    bool is_in_deadlock = false;
    bool is_doomed = false;  // It is in a deadlock, or waits behind one.
    uint64_t path = 0;       // Which of the searches has come by.
  };
  using Edges = absl::flat_hash_map<uint64_t, Edge>;  // By thread key.
  using Keys = std::vector<uint64_t>;

  // Also lists the processes in which a lock of a deadlock has another owner than before.
  Edges ReadEdges(const Threads& threads, const KernelControl& kernel,
                  absl::flat_hash_set<uint64_t>& changed_images);
  void FindDeadlocks(Edges& edges);
  bool Confirm(const Edges& edges, Keys cycle, absl::flat_hash_map<Keys, Keys>& unproven) const;

  absl::node_hash_map<uint64_t, Waiter> waiters_;  // By thread key.
  // The cycles of the last sweep, each with the members that may have run as it was read.
  absl::flat_hash_map<Keys, Keys> unproven_;
};

}  // namespace everflame
