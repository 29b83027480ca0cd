#pragma once

#include "userspace/runtime/hotspot/jvm.h"
#include "userspace/runtime/hotspot/threads/allocation_counter.h"
#include "userspace/telemetry/runtime_usage.h"

namespace everflame::hotspot {

// Turns a JVM's running totals into what each batch added. It reads them more often than batches
// end, since they vanish with the JVM.
class JvmMeter {
 public:
  // What a JVM did before the first reading counts only if it `is_new`. `jvm` must outlive this.
  JvmMeter(Jvm& jvm, bool is_new);

  // Reads the counters, and returns whether it did.
  bool PollIfDue(int64_t now_ns, int64_t age_ns);
  // Visiting every thread costs more, and is due less often.
  bool ThreadsAreDue(int64_t now_ns) const { return now_ns >= next_thread_poll_ns_; }
  // Returns whether it could read them all, and so has brought threads() up to date.
  bool PollThreads(int64_t now_ns);
  std::span<const ListedThread> threads() const { return allocations_.threads(); }
  // The main class or jar. Empty while unknown.
  const std::string& main_name() const { return main_name_; }
  // Whether main_name() may yet become known.
  bool is_starting() const { return is_starting_; }
  void TakeReadings(std::vector<MetricReading>& readings);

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
  PerfCounters& counters_;
  PauseLog& probed_pauses_;
  AllocationCounter allocations_;
  std::string main_name_;
  bool is_starting_ = true;
  int64_t name_due_ns_ = 0;
  int64_t next_poll_ns_ = 0;
  int64_t next_thread_poll_ns_ = 0;
  int64_t poll_interval_ns_;

  Growth pauses_, pause_ns_, safepoints_, safepoint_ns_, jit_ns_, allocated_bytes_;
  PerfCounters::Totals latest_;
};

}  // namespace everflame::hotspot
