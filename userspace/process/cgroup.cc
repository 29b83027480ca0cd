#include "userspace/process/cgroup.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

constexpr size_t kMaxCgroupFileBytes = 1 << 17;

// A version 1 mount's options name its controllers, and /proc/self/cgroup numbers those.
absl::StatusOr<uint32_t> HierarchyOfDevice(dev_t device) {
  const std::string wanted = fmt::format("{}:{}", major(device), minor(device));
  std::string options;
  RETURN_IF_ERROR(ForEachLine("/proc/self/mountinfo", [&](std::string_view line) {
    const std::vector<std::string_view> fields = Split(line, ' ');
    if (fields.size() > 2 && fields[2] == wanted) options = fields.back();
  }));
  const std::vector<std::string_view> mounted = Split(options, ',');

  ASSIGN_OR_RETURN(const std::string memberships,
                   ReadFile("/proc/self/cgroup", kMaxCgroupFileBytes));
  for (std::string_view line : Split(memberships, '\n')) {
    const auto hierarchy = ParseInteger<uint32_t>(TakeUntil(line, ':'));
    std::string_view controllers = TakeUntil(line, ':');
    if (hierarchy && std::ranges::count(mounted, TakeUntil(controllers, ',')) != 0)
      return *hierarchy;
  }
  return Failure("cannot tell which cgroup hierarchy is mounted with options '{}'", options);
}

}  // namespace

absl::StatusOr<CgroupId> ResolveCgroup(const std::string& path) {
  for (const char* prefix : {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"}) {
    const std::string candidate = prefix + path;
    struct stat status{};
    struct statfs file_system{};
    if (stat(candidate.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
        statfs(candidate.c_str(), &file_system) != 0) {
      continue;
    }
    if (file_system.f_type == CGROUP2_SUPER_MAGIC) return CgroupId{.id = status.st_ino};
    if (file_system.f_type != CGROUP_SUPER_MAGIC) continue;
    ASSIGN_OR_RETURN(const uint32_t hierarchy, HierarchyOfDevice(status.st_dev));
    return CgroupId{.hierarchy = hierarchy, .id = status.st_ino};
  }
  return Failure(
      "'{}' is not a cgroup; give a directory below /sys/fs/cgroup, or a path from "
      "/proc/PID/cgroup",
      path);
}

std::string_view PickCgroupPath(std::string_view content) {
  std::string_view best;
  int best_rank = -1;
  for (std::string_view line : Split(content, '\n')) {
    TakeUntil(line, ':');
    const std::string_view controllers = TakeUntil(line, ':');
    const int rank = line == "/"                     ? 0
                     : controllers.empty()           ? 3
                     : controllers == "name=systemd" ? 2
                                                     : 1;
    if (rank > best_rank) {
      best = line;
      best_rank = rank;
    }
  }
  return best;
}

absl::StatusOr<std::string> ReadCgroups(pid_t thread) {
  return ReadFile(fmt::format("/proc/{}/cgroup", thread), kMaxCgroupFileBytes);
}

}  // namespace everflame
