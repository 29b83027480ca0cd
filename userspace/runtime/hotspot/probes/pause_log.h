#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "userspace/runtime/annotations.h"

namespace everflame::hotspot {

// Takes the name of a VM operation without "VM_", such as "G1CollectForAllocation".
bool IsCollection(std::string_view operation);

// The recent safepoints of one JVM, as its probes reported them.
class PauseLog {
 public:
  bool observed() const { return observed_; }
  void set_observed(bool observed) { observed_ = observed; }

  void Begin(int64_t time_ns);
  // Operations outside a safepoint, such as handshakes, are ignored.
  void Operate(int64_t time_ns, bool is_collection);
  void End(int64_t time_ns);

  PauseOverlap Overlap(int64_t start_ns, int64_t end_ns) const;
  // On a busy machine, the VM thread often takes the CPU from the thread that woke it.
  PauseOverlap OverlapOfPreemption(int64_t start_ns, int64_t end_ns) const;

  // Each counts from the moment at which all threads stood still, as the JVM's counters do. Before
  // that, a safepoint may wait long for concurrent GC threads while Java threads still run.
  std::vector<int64_t> TakeCollections() { return std::exchange(collections_ns_, {}); }

 private:
  static constexpr int64_t kOpen = INT64_MAX;

  struct Pause {
    int64_t begin_ns = 0;
    int64_t end_ns = kOpen;
    std::optional<int64_t> collecting_since_ns;
  };

  bool in_pause() const { return !pauses_.empty() && pauses_.back().end_ns == kOpen; }

  std::deque<Pause> pauses_;
  std::vector<int64_t> collections_ns_;
  bool observed_ = false;
};

}  // namespace everflame::hotspot
