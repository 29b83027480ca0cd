#include "userspace/process/memory_limit.h"

#include <algorithm>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

constexpr size_t kNoMemoryLimit = size_t{1} << 62;  // Version 1 says "none" with a larger number.

bool ListsMemory(std::string_view controllers) {
  return std::ranges::count(Split(controllers, ','), "memory") != 0;
}

// The number that follows `key` at the start of a line.
size_t LimitIn(const std::string& file, std::string_view key = "") {
  size_t limit = kNoMemoryLimit;
  ForEachLine(file, [&](std::string_view line) {
    if (!line.starts_with(key)) return;
    limit = ParseInteger<size_t>(line.substr(key.size())).value_or(limit);
  }).IgnoreError();
  return limit;
}

size_t LimitAlong(std::string_view mount_point, std::string_view path) {
  const std::string directory = fmt::format("{}{}", mount_point, path);
  const size_t limit =
      std::min({LimitIn(directory + "/memory.max"), LimitIn(directory + "/memory.high"),
                LimitIn(directory + "/memory.stat", "hierarchical_memory_limit ")});
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return limit;
  return std::min(limit, LimitAlong(mount_point, path.substr(0, slash)));
}

}  // namespace

std::optional<size_t> OwnCgroupMemoryLimit(const std::string& proc_self) {
  std::string version_1_path;
  std::string version_2_path;
  ForEachLine(proc_self + "/cgroup", [&](std::string_view line) {
    TakeUntil(line, ':');
    const std::string_view controllers = TakeUntil(line, ':');
    if (controllers.empty()) version_2_path = line;
    if (ListsMemory(controllers)) version_1_path = line;
  }).IgnoreError();

  size_t limit = kNoMemoryLimit;
  ForEachLine(proc_self + "/mountinfo", [&](std::string_view line) {
    const std::vector<std::string_view> fields = Split(line, ' ');
    if (fields.size() < 10) return;
    const std::string_view type = fields[fields.size() - 3];
    if (type != "cgroup2" && (type != "cgroup" || !ListsMemory(fields.back()))) return;
    // A container may be shown only its own part of the tree.
    const std::string_view shown = fields[3] == "/" ? "" : fields[3];
    const std::string path = (type == "cgroup2" ? version_2_path : version_1_path) + '/';
    if (!path.starts_with(fmt::format("{}/", shown))) return;
    limit = std::min(limit, LimitAlong(fields[4], std::string_view(path).substr(shown.size())));
  }).IgnoreError();
  return limit < kNoMemoryLimit ? std::optional(limit) : std::nullopt;
}

}  // namespace everflame
