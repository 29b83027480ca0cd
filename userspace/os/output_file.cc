#include "userspace/os/output_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <csignal>
#include <random>

#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/os/user.h"

namespace everflame {
namespace {

// A name in a folder, and what had that name when we looked.
struct FolderEntry {
  Descriptor folder;
  std::string name;
  Descriptor file;  // O_PATH. Empty if there is no such file.
  struct stat status{};

  bool Is(mode_t type) const { return file && (status.st_mode & S_IFMT) == type; }
};

absl::Status ReasonOf(int error) { return Failure("{}", std::generic_category().message(error)); }

bool IsOursOrRoots(const struct stat& status) {
  return status.st_uid == geteuid() || status.st_uid == 0;
}

absl::Status RefuseForeign(const FolderEntry& entry) {
  return Failure("{} is a {} that belongs to {}", entry.name,
                 entry.Is(S_IFLNK)   ? "link"
                 : entry.Is(S_IFIFO) ? "pipe"
                                     : "special file",
                 NameOfUser(entry.status.st_uid));
}

// Such as /proc/self/fd/1 or /proc/42/root. Its text need not be a path, so only the kernel can
// follow it.
bool IsProcLink(const FolderEntry& entry) {
  return entry.Is(S_IFLNK) && FileSystemTypeOf(entry.folder.get()) == PROC_SUPER_MAGIC;
}

// Walks a path one name at a time, since the kernel would follow anybody's links. It holds each
// step open, so that nothing can be swapped once it has been checked.
class OutputFinder {
 public:
  // The entry is no link, unless it is one of /proc.
  absl::StatusOr<FolderEntry> Find(int start, std::string_view path) {
    const std::string_view name = BaseName(path);
    FolderEntry entry;
    ASSIGN_OR_RETURN(entry.folder, Walk(start, path.substr(0, path.size() - name.size())));
    RETURN_IF_ERROR(LookUp(name.empty() ? "." : name, entry));
    if (!entry.file || entry.Is(S_IFREG)) return entry;
    if (entry.Is(S_IFDIR)) return ReasonOf(EISDIR);
    if (!IsOursOrRoots(entry.status)) return RefuseForeign(entry);
    if (!entry.Is(S_IFLNK) || IsProcLink(entry)) return entry;
    ASSIGN_OR_RETURN(const std::string target, ReadLink(entry));
    return Find(entry.folder.get(), target);
  }

 private:
  static constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;

  absl::StatusOr<Descriptor> Walk(int start, std::string_view folders) {
    FolderEntry entry{
        Descriptor(openat(start, folders.starts_with('/') ? "/" : ".", kFolderFlags))};
    if (!entry.folder) return ReasonOf(errno);
    for (const std::string_view name : Split(folders, '/')) {
      RETURN_IF_ERROR(LookUp(name, entry));
      ASSIGN_OR_RETURN(entry.folder, Enter(entry));
    }
    return std::move(entry.folder);
  }

  static absl::Status LookUp(std::string_view name, FolderEntry& entry) {
    entry.name = name;
    const int fd = openat(entry.folder.get(), entry.name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT) return ReasonOf(errno);
    entry.file = Descriptor(fd);
    return fd < 0 || fstat(fd, &entry.status) == 0 ? absl::OkStatus() : ReasonOf(errno);
  }

  absl::StatusOr<Descriptor> Enter(FolderEntry& entry) {
    if (!entry.file) return ReasonOf(ENOENT);
    if (!entry.Is(S_IFLNK)) return std::move(entry.file);
    Descriptor folder;
    if (IsProcLink(entry)) {
      folder = Descriptor(openat(entry.folder.get(), entry.name.c_str(), kFolderFlags));
    } else {
      ASSIGN_OR_RETURN(const std::string target, ReadLink(entry));
      ASSIGN_OR_RETURN(folder, Walk(entry.folder.get(), target));
    }
    struct stat status{};
    if (!folder || fstat(folder.get(), &status) != 0) return ReasonOf(errno);
    // Somebody's link to a folder of their own gives them nothing that they do not have.
    if (IsOursOrRoots(entry.status) || entry.status.st_uid == status.st_uid) return folder;
    return RefuseForeign(entry);
  }

  absl::StatusOr<std::string> ReadLink(const FolderEntry& link) {
    if (--links_left_ < 0) return ReasonOf(ELOOP);
    std::array<char, PATH_MAX> text;
    const ssize_t size = readlinkat(link.file.get(), "", text.data(), text.size());
    if (size < 0) return ReasonOf(errno);
    return std::string(text.data(), size);
  }

  int links_left_ = 40;  // The kernel's own limit.
};

bool IsSameFile(int fd, const struct stat& known) {
  struct stat status{};
  return fstat(fd, &status) == 0 && status.st_dev == known.st_dev && status.st_ino == known.st_ino;
}

// Where /dev/stdout and /dev/fd/N lead. Opening it anew would lose its position in a file, and
// could take rights that the user lacks.
std::optional<int> InheritedDescriptor(const FolderEntry& entry) {
  const std::optional<int> fd = ParseInteger<int>(entry.name);
  struct stat target{};
  const bool is_inherited = fd && IsProcLink(entry) && fcntl(*fd, F_GETFD) == 0 &&
                            fstatat(entry.folder.get(), entry.name.c_str(), &target, 0) == 0 &&
                            IsSameFile(*fd, target);
  return is_inherited ? fd : std::nullopt;
}

// A rename could replace a file that `>` could not, which nobody would expect.
absl::Status CheckExistingFile(const FolderEntry& entry) {
  if (!entry.file) return absl::OkStatus();
  const uid_t self = geteuid();
  const bool is_foreign = self != 0 && entry.status.st_uid != self;
  const auto foreign = [&] { return Failure("it belongs to {}", NameOfUser(entry.status.st_uid)); };
  if (faccessat(entry.folder.get(), entry.name.c_str(), W_OK, AT_EACCESS) != 0) {
    return errno == EACCES && is_foreign ? foreign() : ReasonOf(errno);
  }
  if (!entry.Is(S_IFREG)) return absl::OkStatus();
  struct stat folder{};
  if (fstat(entry.folder.get(), &folder) != 0) return ReasonOf(errno);
  if ((folder.st_mode & S_ISVTX) != 0 && is_foreign && folder.st_uid != self) return foreign();
  const std::optional<FileStatus> inner = StatusOf(entry.file.get());
  const std::optional<FileStatus> outer = StatusOf(entry.folder.get());
  if (inner && outer && inner->mount != outer->mount) return Failure("it is a mount point");
  return absl::OkStatus();
}

// A new file beside the entry's, which is removed unless it takes that one's place.
class Replacement {
 public:
  explicit Replacement(const FolderEntry& entry) : entry_(entry) {}
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    if (file_) unlinkat(entry_.folder.get(), name_.c_str(), 0);
  }

  absl::Status Fill(std::string_view content) {
    const mode_t mode = entry_.file ? entry_.status.st_mode & 0600 : 0600;
    file_ = Descriptor(
        openat(entry_.folder.get(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    return file_ && WriteAll(file_.get(), content).ok() ? absl::OkStatus() : ReasonOf(errno);
  }

  // Some file systems report a full disk only at the sync.
  absl::Status Commit() {
    const int folder = entry_.folder.get();
    if (fsync(file_.get()) != 0 ||
        renameat(folder, name_.c_str(), folder, entry_.name.c_str()) != 0) {
      return ReasonOf(errno);
    }
    file_ = {};
    return absl::OkStatus();
  }

 private:
  const FolderEntry& entry_;
  const std::string name_ = fmt::format(".everflame-{:08x}.tmp", std::random_device()());
  Descriptor file_;
};

absl::Status WriteStream(int fd, std::string_view content) {
  return WriteAll(fd, content).ok() ? absl::OkStatus() : ReasonOf(errno);
}

absl::Status WriteSpecialFile(const FolderEntry& entry, std::string_view content) {
  const bool is_link = entry.Is(S_IFLNK);
  const Descriptor file(
      openat(entry.folder.get(), entry.name.c_str(),
             O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC | (is_link ? 0 : O_NOFOLLOW)));
  if (!file) return ReasonOf(errno);
  if (!is_link && !IsSameFile(file.get(), entry.status)) return Failure("it was just replaced");
  return WriteStream(file.get(), content);
}

}  // namespace

absl::Status CheckOutputFile(const std::string& path) {
  if (path == "-") return absl::OkStatus();
  ASSIGN_OR_RETURN(const FolderEntry entry, OutputFinder().Find(AT_FDCWD, path));
  if (InheritedDescriptor(entry)) return absl::OkStatus();
  RETURN_IF_ERROR(CheckExistingFile(entry));
  // Opening a pipe would wait for its reader, and closing it would end that reader.
  if (entry.file && !entry.Is(S_IFREG)) return absl::OkStatus();
  return Replacement(entry).Fill("\n");  // An empty file would fit on a full disk.
}

absl::Status WriteOutputFile(const std::string& path, std::string_view content) {
  signal(SIGXFSZ, SIG_IGN);  // `ulimit -f` is to fail the write, not to end the process.
  if (path == "-") return WriteStream(STDOUT_FILENO, content);
  ASSIGN_OR_RETURN(const FolderEntry entry, OutputFinder().Find(AT_FDCWD, path));
  if (const std::optional<int> fd = InheritedDescriptor(entry)) return WriteStream(*fd, content);
  RETURN_IF_ERROR(CheckExistingFile(entry));
  if (entry.file && !entry.Is(S_IFREG)) return WriteSpecialFile(entry, content);
  Replacement replacement(entry);
  RETURN_IF_ERROR(replacement.Fill(content));
  return replacement.Commit();
}

}  // namespace everflame
