#pragma once

#include <functional>

#include "userspace/runtime/hotspot/layout/vm.h"

namespace everflame::hotspot {

// One of the JVM's JavaThread objects.
struct ListedThread {
  uint64_t address = 0;
  uint64_t vtable = 0;
  uint32_t tid = 0;  // As the JVM's own PID namespace numbers it.
  uint64_t allocated_bytes = 0;
};

// The JVM's list of the threads that can run Java code.
class ThreadList {
 public:
  static constexpr size_t kMaxThreads = 32768;

  // `vm` must outlive this.
  explicit ThreadList(const Vm& vm);

  // Visits the newest first, for as long as `visit` returns true. Returns whether it saw them all.
  bool ForEach(const std::function<bool(const ListedThread&)>& visit) const;
  std::optional<ListedThread> Read(uint64_t address) const;

 private:
  const Vm& vm_;
  const Field os_thread_, tid_, allocated_bytes_, buffer_, buffer_start_, buffer_top_;
};

}  // namespace everflame::hotspot
