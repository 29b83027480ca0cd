#pragma once

#include <string>

#include "userspace/base/status.h"

namespace everflame {

// What a kernel says of itself. All of it is the same inside a container.
struct KernelIdentity {
  std::string release;    // uname -r
  std::string build;      // uname -v
  std::string signature;  // /proc/version_signature, which only Ubuntu has.
};

KernelIdentity IdentifyKernel();

// Fails for a kernel on which sampling can lock up every CPU.
absl::Status CheckKernelIsSafe(const KernelIdentity& kernel);

}  // namespace everflame
