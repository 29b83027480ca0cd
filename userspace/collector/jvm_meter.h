#pragma once

#include "userspace/profile/jvm_usage.h"
#include "userspace/runtime/hotspot/allocation_counter.h"
#include "userspace/runtime/hotspot/jvm.h"

namespace everflame {

// Turns a JVM's running totals into what each period added. It reads them more often than periods
// end, since they vanish with the JVM.
class JvmMeter {
 public:
  // What a JVM did before the first reading counts only if it `is_new`. `jvm` must outlive this.
  JvmMeter(hotspot::Jvm& jvm, bool is_new);

  // Each returns whether it was. The second visits every thread, and is due less often.
  bool PollIfDue(int64_t now_ns);
  bool PollThreadsIfDue(int64_t now_ns);
  // The main class or jar. Empty while unknown.
  const std::string& main_name() const { return main_name_; }
  // Without id and labels.
  JvmUsage TakeUsage();

 private:
  // A total that only grows, whatever a torn read says.
  struct Growth {
    void Update(std::optional<int64_t> total, bool from_zero);
    std::optional<int64_t> Take();

    std::optional<int64_t> latest;
    int64_t taken = 0;
  };

  void PollCounters();
  std::optional<std::vector<int64_t>> TakeEvenPauses();

  const bool is_new_;
  hotspot::PerfCounters& counters_;
  hotspot::AllocationCounter allocations_;
  std::string main_name_;
  int64_t next_poll_ns_ = 0;
  int64_t next_thread_poll_ns_ = 0;
  int64_t poll_interval_ns_;

  Growth pauses_, pause_ns_, safepoints_, safepoint_ns_, jit_ns_, allocated_bytes_;
  hotspot::PerfCounters::Totals latest_;
};

}  // namespace everflame
