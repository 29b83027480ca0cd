#include "userspace/process/mapping.h"

#include <sys/sysmacros.h>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {

bool Mapping::is_shared_memory() const {
  return path.starts_with("/memfd:") || path.starts_with("/SYSV") || path == "/dev/zero" ||
         path == "/anon_hugepage";
}

std::string_view WithoutDeletedMark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  if (path.ends_with(kMark)) path.remove_suffix(kMark.size());
  return path;
}

std::optional<Mapping> ParseMapsLine(std::string_view line) {
  std::string_view range = TakeWord(line);
  const std::string_view permissions = TakeWord(line);
  if (permissions.size() != 4 || permissions[2] != 'x') return std::nullopt;
  const auto start = ParseInteger<uint64_t>(TakeUntil(range, '-'), 16);
  const auto end = ParseInteger<uint64_t>(range, 16);
  const auto file_offset = ParseInteger<uint64_t>(TakeWord(line), 16);
  std::string_view device = TakeWord(line);
  const auto major_number = ParseInteger<unsigned>(TakeUntil(device, ':'), 16);
  const auto minor_number = ParseInteger<unsigned>(device, 16);
  const auto inode = ParseInteger<uint64_t>(TakeWord(line));
  if (!start || !end || *start >= *end || !file_offset || !major_number || !minor_number ||
      !inode) {
    return std::nullopt;
  }
  return Mapping{.start = *start,
                 .end = *end,
                 .file_offset = *file_offset,
                 .device = makedev(*major_number, *minor_number),
                 .inode = *inode,
                 .path = std::string(WithoutDeletedMark(Trim(line)))};
}

absl::StatusOr<std::vector<Mapping>> ReadExecutableMappings(pid_t thread) {
  std::vector<Mapping> mappings;
  RETURN_IF_ERROR(ForEachLine(fmt::format("/proc/{}/maps", thread), [&](std::string_view line) {
    if (auto mapping = ParseMapsLine(line)) mappings.push_back(*std::move(mapping));
  }));
  return mappings;
}

}  // namespace everflame
