#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/base/status.h"

namespace everflame {

// Shared memory and huge pages have a file, but runtimes use them for generated code too.
bool IsSharedMemory(std::string_view path);

// An executable range of a process's address space.
struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  dev_t device = 0;
  uint64_t inode = 0;
  std::string path;  // As the kernel names it, without " (deleted)".
  // For anonymous memory: mappings of the files that its code may have been copied from.
  std::vector<Mapping> origins;

  bool operator==(const Mapping&) const = default;
  bool is_vdso() const { return path == "[vdso]"; }
  bool has_file() const { return inode != 0 && path.starts_with('/'); }
  bool is_shared_memory() const { return IsSharedMemory(path); }
};

std::string_view WithoutDeletedMark(std::string_view path);

// Nothing unless the line of /proc/PID/maps is well formed and executable.
std::optional<Mapping> ParseMapsLine(std::string_view line);

// The same for a line with any permissions.
std::optional<Mapping> ParseAnyMapsLine(std::string_view line);

// `thread` may be any live thread: a leader that has exited shows no mappings.
absl::StatusOr<std::vector<Mapping>> ReadExecutableMappings(pid_t thread);

}  // namespace everflame
