#pragma once

#include "userspace/base/files.h"
#include "userspace/cli/doctor/checks.h"
#include "userspace/process/mapping.h"

namespace everflame {

struct JvmChecks {
  std::vector<Check> checks;  // None if the process is no JVM.
  bool has_java_stacks = false;
};

// `root` is the process's, and may be null.
JvmChecks CheckJvm(pid_t pid, const std::vector<Mapping>& mappings, const RootDirectory* root);

}  // namespace everflame
