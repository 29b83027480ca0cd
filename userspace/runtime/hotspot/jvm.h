#pragma once

#include "userspace/runtime/hotspot/vm.h"

namespace everflame::hotspot {

// One running JVM, read from outside. It belongs to the draining thread.
class Jvm {
 public:
  explicit Jvm(std::unique_ptr<Vm> vm) : vm_(std::move(vm)) {}

  Vm& vm() { return *vm_; }

 private:
  std::unique_ptr<Vm> vm_;
};

}  // namespace everflame::hotspot
