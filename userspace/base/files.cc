#include "userspace/base/files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <limits>

#include "userspace/base/clock.h"
#include "userspace/base/guarded_call.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

constexpr size_t kLongestReadBytes = 64 << 10;

CallSubject FileSystemOf(int fd) { return {CallSubject::Kind::kFileSystem, fd}; }

// Much of /proc/PID waits for locks that the process holds.
CallSubject OwnerOf(std::string_view path) {
  if (!path.starts_with("/proc/")) return {};
  path.remove_prefix(std::strlen("/proc/"));
  const std::optional<pid_t> thread = ParseInteger<pid_t>(TakeUntil(path, '/'));
  return thread ? CallSubject{CallSubject::Kind::kProcess, *thread} : CallSubject{};
}

int64_t ToNs(const statx_timestamp& time) {
  return std::clamp<int64_t>(time.tv_sec, 0, INT64_MAX / kSecond - 5) * kSecond + time.tv_nsec;
}

template <typename Answer, typename... Arguments>
std::optional<Answer> AskAboutFile(long number, int fd, Arguments... arguments) {
  const std::span<uint8_t> buffer = CallBuffer(sizeof(Answer));
  if (GuardedCall(FileSystemOf(fd), number, fd, arguments..., buffer.data()) != 0) {
    return std::nullopt;
  }
  Answer answer;
  std::memcpy(&answer, buffer.data(), sizeof(Answer));
  return answer;
}

absl::Status ForEachChunk(int fd, CallSubject subject,
                          const std::function<absl::Status(std::string_view)>& visit) {
  std::array<char, 32768> buffer;
  while (true) {
    const uint8_t* chunk = CallBuffer(buffer.size()).data();
    const ssize_t count = GuardedCall(subject, SYS_read, fd, chunk, buffer.size());
    if (count == 0) return absl::OkStatus();
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return ErrnoFailure("cannot read");
    std::memcpy(buffer.data(), chunk, count);
    RETURN_IF_ERROR(visit({buffer.data(), static_cast<size_t>(count)}));
  }
}

absl::Status WithPath(const std::string& path, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), path + ": " + Message(status)};
}

absl::Status WriteAndRename(const std::string& temporary, const std::string& path,
                            std::string_view content) {
  unlink(temporary.c_str());
  const Descriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return ErrnoFailure("cannot create {}", path);
  absl::Status status = WithPath(path, WriteAll(file.get(), content));
  if (status.ok() && (fsync(file.get()) != 0 || rename(temporary.c_str(), path.c_str()) != 0)) {
    status = ErrnoFailure("cannot replace {}", path);
  }
  if (!status.ok()) unlink(temporary.c_str());
  return status;
}

}  // namespace

Descriptor OpenPath(const std::string& path, int flags) {
  return Descriptor(static_cast<int>(
      GuardedCall(OwnerOf(path), SYS_openat, AT_FDCWD, path.c_str(), flags | O_CLOEXEC)));
}

std::optional<FileStatus> StatusOf(int fd) {
  const auto status = AskAboutFile<struct statx>(SYS_statx, fd, "", AT_EMPTY_PATH,
                                                 STATX_BASIC_STATS | STATX_MNT_ID);
  if (!status) return std::nullopt;
  return FileStatus{.device = makedev(status->stx_dev_major, status->stx_dev_minor),
                    .inode = status->stx_ino,
                    .mount = status->stx_mnt_id,
                    .size = status->stx_size,
                    .modified_unix_ns = ToNs(status->stx_mtime),
                    .changed_unix_ns = ToNs(status->stx_ctime),
                    .is_regular = S_ISREG(status->stx_mode),
                    .is_deleted = status->stx_nlink == 0};
}

std::optional<int64_t> FileSystemTypeOf(int fd) {
  const auto file_system = AskAboutFile<struct statfs>(SYS_fstatfs, fd);
  return file_system ? std::optional<int64_t>(file_system->f_type) : std::nullopt;
}

absl::StatusOr<std::string> ReadAll(int fd, size_t max_bytes) {
  const auto too_large = [&] {
    return InvalidInput("larger than the limit of {} bytes", max_bytes);
  };
  std::string content;
  if (struct stat status{}; fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
    if (static_cast<uint64_t>(status.st_size) > max_bytes) return too_large();
    content.reserve(status.st_size);
  }
  RETURN_IF_ERROR(ForEachChunk(fd, {}, [&](std::string_view chunk) {
    if (content.size() + chunk.size() > max_bytes) return too_large();
    content += chunk;
    return absl::OkStatus();
  }));
  return content;
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return ErrnoFailure("cannot open {}", path);
  absl::StatusOr<std::string> content = ReadAll(file.get(), max_bytes);
  RETURN_IF_ERROR(WithPath(path, content.status()));
  return content;
}

absl::Status ForEachLine(const std::string& path,
                         const std::function<void(std::string_view)>& visit) {
  constexpr size_t kMaxLineBytes = 1 << 20;
  const Descriptor file = OpenPath(path, O_RDONLY);
  if (!file) return ErrnoFailure("cannot open {}", path);
  std::string pending;
  const absl::Status status = ForEachChunk(file.get(), OwnerOf(path), [&](std::string_view chunk) {
    pending += chunk;
    size_t start = 0;
    for (size_t end = 0; (end = pending.find('\n', start)) != std::string::npos; start = end + 1) {
      visit(std::string_view(pending).substr(start, end - start));
    }
    pending.erase(0, start);
    if (pending.size() > kMaxLineBytes) return InvalidInput("a line is longer than 1 MiB");
    return absl::OkStatus();
  });
  if (status.ok() && !pending.empty()) visit(pending);
  return WithPath(path, status);
}

size_t ReadAt(int fd, uint64_t offset, std::span<uint8_t> out) {
  if (offset > std::numeric_limits<off_t>::max() - out.size()) return 0;
  size_t done = 0;
  while (done < out.size()) {
    const std::span<uint8_t> chunk = CallBuffer(std::min(out.size() - done, kLongestReadBytes));
    const ssize_t count =
        GuardedCall(FileSystemOf(fd), SYS_pread64, fd, chunk.data(), chunk.size(), offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    std::memcpy(out.data() + done, chunk.data(), count);
    done += count;
  }
  return done;
}

absl::Status WriteAll(int fd, std::string_view content) {
  while (!content.empty()) {
    const ssize_t count = write(fd, content.data(), content.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return ErrnoFailure("cannot write");
    content.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status ReplacePrivateFileDurably(const std::string& path, std::string_view content) {
  const std::string parent = std::filesystem::path(path).parent_path();
  const Descriptor directory(
      open(parent.empty() ? "." : parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return ErrnoFailure("cannot create {}", path);
  // With one name for the temporary file, crashes leave no more than one behind.
  RETURN_IF_ERROR(WriteAndRename(path + ".tmp", path, content));
  if (fsync(directory.get()) != 0) return ErrnoFailure("cannot finish {}", path);
  return absl::OkStatus();
}

absl::StatusOr<Descriptor> ReopenRegularFile(const Descriptor& path_only) {
  const std::optional<FileStatus> status = StatusOf(path_only.get());
  const auto file_system = status ? FileSystemTypeOf(path_only.get()) : std::nullopt;
  if (!file_system) return ErrnoFailure("cannot inspect the file");
  // Files of /proc and /sys look regular, but reading them can block or reveal an environment.
  const auto type = *file_system;
  const bool synthetic = type == PROC_SUPER_MAGIC || type == SYSFS_MAGIC || type == TRACEFS_MAGIC ||
                         type == DEBUGFS_MAGIC;
  if (!status->is_regular || synthetic) return InvalidInput("not a regular file");
  const std::string link = fmt::format("/proc/self/fd/{}", path_only.get());
  Descriptor file(static_cast<int>(GuardedCall(FileSystemOf(path_only.get()), SYS_openat, AT_FDCWD,
                                               link.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
  if (!file) return ErrnoFailure("cannot open the file");
  return file;
}

absl::StatusOr<RootDirectory> RootDirectory::Open(const std::string& path) {
  Descriptor directory = OpenPath(path, O_PATH | O_DIRECTORY);
  if (!directory) return ErrnoFailure("cannot open {}", path);
  return RootDirectory(
      [shared = std::make_shared<const Descriptor>(std::move(directory))] { return shared; });
}

absl::StatusOr<Descriptor> RootDirectory::Locate(const std::string& path) const {
  ASSIGN_OR_RETURN(const SharedDescriptor directory, opener_());
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  CallSubject subject{CallSubject::Kind::kTree, directory->get()};
  // EAGAIN means that a rename elsewhere raced with a "..".
  for (int attempt = 0; attempt < 4; ++attempt) {
    Descriptor found(static_cast<int>(
        GuardedCall(subject, SYS_openat2, directory->get(), path.c_str(), &how, sizeof(how))));
    if (found) return found;
    if (errno == ETIMEDOUT) {
      // Some mount in this tree hangs. A lookup that needs no file system's help cannot.
      how.resolve |= RESOLVE_CACHED;
      subject = {};
    } else if (errno != EAGAIN) {
      break;
    }
  }
  return ErrnoFailure("cannot open {}", path);
}

absl::StatusOr<Descriptor> RootDirectory::OpenRegularFile(const std::string& path) const {
  ASSIGN_OR_RETURN(const Descriptor found, Locate(path));
  return ReopenRegularFile(found);
}

}  // namespace everflame
