#pragma once

#include "userspace/runtime/hotspot/threads/thread_list.h"

namespace everflame::hotspot {

// Sums the JVM's own counts of the heap bytes that each thread has allocated.
class AllocationCounter {
 public:
  // `vm` must outlive this.
  explicit AllocationCounter(const Vm& vm);

  // Returns whether all threads could be read. If not, the last reading stands.
  bool Read();
  // Since the JVM started. Nothing if it does not count them.
  std::optional<int64_t> total_bytes() const { return total_bytes_; }
  std::span<const ListedThread> threads() const { return threads_; }

 private:
  const Vm& vm_;
  const ThreadList list_;
  // The JVM's sum for the threads that have ended. Older builds and stripped ones have none, and
  // then a thread counts with what it had when it was last seen.
  const uint64_t ended_bytes_address_;
  uint64_t last_seen_bytes_ = 0;
  std::vector<ListedThread> threads_;
  std::optional<int64_t> total_bytes_;
};

}  // namespace everflame::hotspot
