#pragma once

#include "userspace/runtime/hotspot/frames/java_unwinder.h"
#include "userspace/runtime/hotspot/layout/unload_watch.h"
#include "userspace/runtime/hotspot/probes/pause_log.h"

namespace everflame::hotspot {

inline bool IsLibJvm(std::string_view path) { return path.ends_with("/libjvm.so"); }

// One running JVM, read from outside. It belongs to the draining thread.
class Jvm {
 public:
  explicit Jvm(std::unique_ptr<Vm> vm)
      : vm_(std::move(vm)),
        counters_(vm_->memory, vm_->structs.Find("PerfMemory::_start").offset),
        unloads_(*vm_, counters_),
        unwinder_(JavaUnwinder::Open(*vm_)) {}

  Vm& vm() { return *vm_; }
  PerfCounters& counters() { return counters_; }
  UnloadWatch& unloads() { return unloads_; }

  // Null if the layout tables lack something, which the status then names.
  JavaUnwinder* unwinder() { return unwinder_.ok() ? unwinder_->get() : nullptr; }
  absl::Status stacks_status() const { return unwinder_.status(); }

  PauseLog& pauses() { return pauses_; }

 private:
  std::unique_ptr<Vm> vm_;
  PerfCounters counters_;
  UnloadWatch unloads_;
  absl::StatusOr<std::unique_ptr<JavaUnwinder>> unwinder_;
  PauseLog pauses_;
};

}  // namespace everflame::hotspot
