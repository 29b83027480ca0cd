#include "userspace/process/mapping.h"

#include <sys/sysmacros.h>

#include <utility>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

// A file's segments lie at most this far apart, even if they are aligned for huge pages.
constexpr uint64_t kLongestSegmentGap = 4 << 20;

std::string_view PermissionsOf(std::string_view line) {
  TakeWord(line);
  const std::string_view permissions = TakeWord(line);
  return permissions.size() == 4 ? permissions : "????";
}

bool IsAnonymous(const Mapping& mapping) {
  return mapping.path.empty() || mapping.path.starts_with("[anon:") || mapping.is_shared_memory();
}

// The mapping of a file that could be another segment of what lies beside `address`.
std::optional<Mapping> SegmentNear(std::string_view line, uint64_t address) {
  std::optional<Mapping> mapping = ParseAnyMapsLine(line);
  if (!mapping || !mapping->has_file() || mapping->is_shared_memory() ||
      PermissionsOf(line)[3] != 'p') {
    return std::nullopt;
  }
  const bool follows = mapping->start >= address;
  if (follows && mapping->file_offset == 0) return std::nullopt;
  const uint64_t gap = follows ? mapping->start - address : address - mapping->end;
  return gap <= kLongestSegmentGap ? mapping : std::nullopt;
}

}  // namespace

bool IsSharedMemory(std::string_view path) {
  return path.starts_with("/memfd:") || path.starts_with("/SYSV") || path == "/dev/zero" ||
         path == "/anon_hugepage";
}

std::string_view WithoutDeletedMark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  if (path.ends_with(kMark)) path.remove_suffix(kMark.size());
  return path;
}

std::optional<Mapping> ParseMapsLine(std::string_view line) {
  return PermissionsOf(line)[2] == 'x' ? ParseAnyMapsLine(line) : std::nullopt;
}

std::optional<Mapping> ParseAnyMapsLine(std::string_view line) {
  std::string_view range = TakeWord(line);
  TakeWord(line);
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
  std::string previous_line;
  bool follows_anonymous = false;
  const auto add_origin = [&](std::string_view line, uint64_t address) {
    if (auto origin = SegmentNear(line, address)) {
      mappings.back().origins.push_back(*std::move(origin));
    }
  };
  RETURN_IF_ERROR(ForEachLine(fmt::format("/proc/{}/maps", thread), [&](std::string_view line) {
    if (std::exchange(follows_anonymous, false)) add_origin(line, mappings.back().end);
    if (auto mapping = ParseMapsLine(line)) {
      follows_anonymous = IsAnonymous(*mapping);
      mappings.push_back(*std::move(mapping));
      if (follows_anonymous) add_origin(previous_line, mappings.back().start);
    }
    previous_line = line;
  }));
  return mappings;
}

}  // namespace everflame
