#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "userspace/base/status.h"

namespace everflame {

// A cgroup as the kernel programs know it.
struct CgroupId {
  uint32_t hierarchy = 0;  // 0 is the version 2 hierarchy.
  uint64_t id = 0;
};

// Takes a directory in a cgroup file system, or a path as /proc/PID/cgroup prints it.
absl::StatusOr<CgroupId> ResolveCgroup(const std::string& path);

// From the content of /proc/PID/cgroup, the path that says most about who owns the process.
std::string_view PickCgroupPath(std::string_view content);

// That content.
absl::StatusOr<std::string> ReadCgroups(pid_t thread);

}  // namespace everflame
