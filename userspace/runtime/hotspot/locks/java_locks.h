#pragma once

#include "userspace/frames/stack.h"
#include "userspace/kernel/record.h"
#include "userspace/runtime/hotspot/frames/java_unwinder.h"
#include "userspace/runtime/hotspot/locks/lock_objects.h"
#include "userspace/runtime/hotspot/locks/monitor_owners.h"
#include "userspace/runtime/hotspot/threads/java_threads.h"
#include "userspace/runtime/hotspot/threads/states.h"

namespace everflame::hotspot {

// Says which monitor, or which lock of java.util.concurrent, a thread waits for, and who has it.
class JavaLocks {
 public:
  struct Lock {
    uint64_t id = 0;   // The address of its monitor or its synchronizer, or 0.
    std::string name;  // Empty if unknown.
  };
  using Places = std::span<const JavaUnwinder::Place>;

  // All must outlive this.
  JavaLocks(const Vm& vm, JavaThreads& threads, const uint64_t& drain);

  // The thread itself says what it waits for.
  Lock OfWaitingThread(uint32_t inner_tid, const Stack& stack, const JavaWait& wait);
  // The thread has moved on, so the lock is looked for in the copy of its stack.
  Lock OfEndedWait(const Record& record, const Stack& stack, const JavaWait& wait, Places places);
  // The tid of the thread that a waiting one waits for, both in the JVM's PID namespace. Or 0.
  uint32_t FindOwner(uint32_t inner_tid, const JavaWait& wait);

  void ReleaseMemory();

 private:
  // One way through the JVM's own functions to a wait.
  struct Path {
    std::vector<uint16_t> slots;  // How far from the stack pointer they keep a monitor.
    uint64_t misses = 0;          // Waits since one was last found.
  };

  // Whether `objects_` is set, which it is once the heap can be read.
  bool Open();
  uint64_t ReadPendingMonitor(uint32_t inner_tid);
  JavaHeap::Reference ReadParkBlocker(uint32_t inner_tid);
  uint64_t LocateMonitor(const Record& record, std::span<const Frame> path, uint64_t java_sp);
  Lock FindMonitor(const Record& record, const Stack& stack, const JavaWait& wait, uint64_t java_sp,
                   uint64_t end);
  Lock FindSynchronizer(const Record& record, const JavaWait& wait, uint64_t java_sp, uint64_t end);
  void Remember(const Frame& site, const std::string& name);
  std::string Recall(const Frame& site) const;

  const Vm& vm_;
  JavaThreads& threads_;
  const uint64_t& drain_;
  const Field pending_monitor_;
  const ThreadList list_;
  std::optional<LockObjects> objects_;
  MonitorOwners owners_;
  absl::flat_hash_map<size_t, Path> paths_;  // By a hash of their frames.
  // By a hash of a method and a line: the class of the monitors that were entered there. Empty if
  // there were several.
  absl::flat_hash_map<size_t, std::string> classes_by_site_;
};

}  // namespace everflame::hotspot
