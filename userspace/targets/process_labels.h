#pragma once

#include "userspace/metadata/kubernetes/pod_directory.h"
#include "userspace/runtime/runtime_type.h"

namespace everflame {

// What a process's samples are labelled with.
struct ProcessLabels {
  pid_t pid = 0;
  std::string name;
  std::string service;
  std::string_view runtime;
  PodClaim claim;
  PodLabels pod;  // ProcessFilter adds these.

  RuntimeTypes runtimes;
  // One that it has, or is about to load, and that says which program it runs. May be null.
  const RuntimeType* naming_runtime = nullptr;

  bool operator==(const ProcessLabels&) const = default;
};
using SharedProcessLabels = std::shared_ptr<const ProcessLabels>;

}  // namespace everflame
