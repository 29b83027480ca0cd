#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "userspace/base/descriptor.h"
#include "userspace/base/status.h"

// What reads a target's files here, or its entries in /proc, is a guarded call.
namespace everflame {

// Empty, with errno set, on failure.
Descriptor OpenPath(const std::string& path, int flags);
std::optional<struct stat> StatusOf(int fd);

// The whole content of a file, a pipe or a /proc entry. Fails on more than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes);
absl::StatusOr<std::string> ReadAll(int fd, size_t max_bytes);

// Calls `visit` for each line, without its newline, and holds only a small buffer meanwhile.
absl::Status ForEachLine(const std::string& path,
                         const std::function<void(std::string_view)>& visit);

// Fills `out` from `offset`, as far as the file goes. Returns the number of bytes read.
size_t ReadAt(int fd, uint64_t offset, std::span<uint8_t> out);

absl::Status WriteAll(int fd, std::string_view content);

// Writes beside `path` and renames, so that a failure leaves what was there before.
absl::Status ReplaceFile(const std::string& path, std::string_view content);
// The same for the agent's own state, which has one writer: only the owner can read the file, and
// it is on the disk when this returns.
absl::Status ReplacePrivateFileDurably(const std::string& path, std::string_view content);

// Turns an O_PATH descriptor into a readable one, if it is a regular file. Opening a FIFO could
// block, and opening a device could act on it.
absl::StatusOr<Descriptor> ReopenRegularFile(const Descriptor& path_only);

// The root of a file tree that somebody else controls, such as a container's.
class RootDirectory {
 public:
  static absl::StatusOr<RootDirectory> Open(const std::string& path);

  // Opens a regular file for reading. Symbolic links and ".." cannot leave this root.
  absl::StatusOr<Descriptor> OpenRegularFile(const std::string& path) const;

  int fd() const { return directory_.get(); }

 private:
  explicit RootDirectory(Descriptor directory) : directory_(std::move(directory)) {}

  Descriptor directory_;
};

}  // namespace everflame
