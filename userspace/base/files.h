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

struct FileStatus {
  dev_t device = 0;
  uint64_t inode = 0;
  uint64_t mount = 0;
  uint64_t size = 0;
  int64_t modified_unix_ns = 0;
  int64_t changed_unix_ns = 0;  // Of its bytes, name or attributes. Its owner cannot set this time.
  bool is_regular = false;
  bool is_deleted = false;
};
std::optional<FileStatus> StatusOf(int fd);
// A magic number of <linux/magic.h>.
std::optional<int64_t> FileSystemTypeOf(int fd);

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
// It is for the agent's own state, which has one writer: only the owner can read the file, and it
// is on the disk when this returns.
absl::Status ReplacePrivateFileDurably(const std::string& path, std::string_view content);

// Turns an O_PATH descriptor into a readable one, if it is a regular file. Opening a FIFO could
// block, and opening a device could act on it.
absl::StatusOr<Descriptor> ReopenRegularFile(const Descriptor& path_only);

// The root of a file tree that somebody else controls, such as a container's.
class RootDirectory {
 public:
  using Opener = std::function<absl::StatusOr<SharedDescriptor>()>;

  static absl::StatusOr<RootDirectory> Open(const std::string& path);
  // One that need not stay open. `opener` is called for each use, from any thread.
  explicit RootDirectory(Opener opener) : opener_(std::move(opener)) {}

  // Gives an O_PATH descriptor. Symbolic links and ".." cannot leave this root.
  absl::StatusOr<Descriptor> Locate(const std::string& path) const;
  // The same, but only a regular file, and for reading.
  absl::StatusOr<Descriptor> OpenRegularFile(const std::string& path) const;

 private:
  Opener opener_;
};

}  // namespace everflame
