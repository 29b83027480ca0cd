#pragma once

#include "userspace/runtime/hotspot/probes/class_names.h"
#include "userspace/runtime/hotspot/threads/java_heap.h"

namespace everflame::hotspot {

// Tells whether an address is that of a lock, and of which class. Any number may be asked about.
class LockObjects {
 public:
  struct Monitor {
    uint64_t object = 0;  // 0 if this is no monitor, or no longer.
    uint64_t klass = 0;
  };

  // All must outlive this. What is found out about an address stands for one `drain`.
  LockObjects(const Vm& vm, const JavaHeap& heap, const uint64_t& drain);

  Monitor FindMonitor(uint64_t address);
  Monitor ReadMonitor(uint64_t address) const;
  // The class of its object. That of a class's own monitor is written as in Java: Cache.class.
  std::string NameOf(const Monitor& monitor);

  // The lock of java.util.concurrent whose state is kept in this object. Empty if there is none.
  std::string_view FindSynchronizer(uint64_t object);
  // The JavaThread that has such a lock to itself, or 0.
  uint64_t ReadOwner(uint64_t synchronizer);

 private:
  void ForgetIfOld();
  std::string_view LockClassOf(uint64_t klass);

  const Vm& vm_;
  const JavaHeap& heap_;
  const uint64_t& drain_;
  const Field monitor_object_;
  const bool has_monitor_table_;  // Then an object does not point to its monitor.
  uint64_t heap_start_ = 0;
  uint64_t heap_bytes_ = UINT64_MAX;
  uint32_t owner_offset_ = 0;
  ClassNames class_names_;

  uint64_t found_in_drain_ = 0;
  absl::flat_hash_map<uint64_t, Monitor> monitors_;
  absl::flat_hash_map<uint64_t, std::string_view> synchronizers_;
};

}  // namespace everflame::hotspot
