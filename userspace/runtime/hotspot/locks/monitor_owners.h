#pragma once

#include <absl/container/inlined_vector.h>

#include "userspace/runtime/hotspot/threads/thread_list.h"

namespace everflame::hotspot {

// Finds the thread that has entered an ObjectMonitor. By the JVM's version and by how the lock was
// taken, the monitor has its JavaThread, its id, an address in its stack, or no trace of it.
class MonitorOwners {
 public:
  // `vm` must outlive this.
  explicit MonitorOwners(const Vm& vm);

  // The owner's tid in the JVM's own PID namespace, or 0. `object` is the monitor's, or 0. All
  // threads are searched at most once in each `drain`.
  uint32_t Find(uint64_t monitor, uint64_t object, uint64_t drain);
  void ReleaseMemory() { threads_ = {}; }

 private:
  // One of these is set.
  struct Trace {
    uint64_t address = 0;
    uint64_t id = 0;
    uint64_t object = 0;
  };
  struct Thread {
    bool Left(const Trace& trace) const;

    uint64_t address = 0;
    uint64_t stack_top = 0;
    uint64_t stack_bytes = 0;
    uint64_t id = 0;
    absl::InlinedVector<uint64_t, 2> locked_objects;
  };

  Trace ReadTrace(uint64_t monitor, uint64_t object) const;
  Thread ReadThread(uint64_t address) const;
  uint32_t FindAmongKnown(const Trace& trace);

  const Vm& vm_;
  const ThreadList list_;
  const Field owner_, stack_locker_, stack_top_, stack_bytes_, id_;
  const Field lock_stack_, lock_stack_top_, lock_stack_base_;
  std::vector<Thread> threads_;  // Out of date, so they only say which one to read again.
  std::optional<uint64_t> searched_in_drain_;
};

}  // namespace everflame::hotspot
