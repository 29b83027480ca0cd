#pragma once

#include "userspace/runtime/hotspot/frames/java_unwinder.h"
#include "userspace/runtime/hotspot/layout/unload_watch.h"
#include "userspace/runtime/hotspot/probes/pause_log.h"

namespace everflame::hotspot {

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
  // Whether probes report this JVM's pauses, and the collections' lengths since the last call.
  bool pauses_observed() const { return pauses_.observed(); }
  std::vector<int64_t> TakeGcPauses() { return pauses_.TakeCollections(); }

 private:
  std::unique_ptr<Vm> vm_;
  PerfCounters counters_;
  UnloadWatch unloads_;
  absl::StatusOr<std::unique_ptr<JavaUnwinder>> unwinder_;
  PauseLog pauses_;
};

}  // namespace everflame::hotspot
