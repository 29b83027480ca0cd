#pragma once

#include "userspace/runtime/hotspot/pause_log.h"
#include "userspace/runtime/hotspot/vm.h"

namespace everflame::hotspot {

// One running JVM, read from outside. It belongs to the draining thread.
class Jvm {
 public:
  explicit Jvm(std::unique_ptr<Vm> vm) : vm_(std::move(vm)) {}

  Vm& vm() { return *vm_; }

  PauseLog& pauses() { return pauses_; }
  // Whether probes report this JVM's pauses, and the collections' lengths since the last call.
  bool pauses_observed() const { return pauses_.observed(); }
  std::vector<int64_t> TakeGcPauses() { return pauses_.TakeCollections(); }

 private:
  std::unique_ptr<Vm> vm_;
  PauseLog pauses_;
};

}  // namespace everflame::hotspot
