#pragma once

#include "userspace/runtime/hotspot/thread_list.h"

namespace everflame::hotspot {

// Sums the JVM's own counts of the heap bytes that each thread has allocated.
class AllocationCounter {
 public:
  // `vm` must outlive this.
  explicit AllocationCounter(const Vm& vm);

  // Since the JVM started. Nothing if the threads cannot be read just now.
  std::optional<int64_t> ReadTotal();
  size_t threads() const { return bytes_by_tid_.size(); }

 private:
  const Vm& vm_;
  const ThreadList list_;
  // The JVM's sum for the threads that have ended. Older builds and stripped ones have none, and
  // then a thread counts with what it had when it was last seen.
  const uint64_t ended_bytes_address_;
  uint64_t last_seen_bytes_ = 0;
  absl::flat_hash_map<uint32_t, uint64_t> bytes_by_tid_;
};

}  // namespace everflame::hotspot
