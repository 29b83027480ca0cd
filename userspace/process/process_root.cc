#include "userspace/process/process_root.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>

#include "userspace/base/clock.h"
#include "userspace/base/guarded_call.h"

namespace everflame {
namespace {

constexpr size_t kMaxMembersTried = 8;

// The kernel gives "/" for our own root, and for the top of any other mount namespace.
std::string JailOf(const Descriptor& directory) {
  std::error_code error;
  const std::string path =
      std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", directory.get()), error);
  return path == "/" ? "" : path;
}

bool MapsShowDeviceOf(const Descriptor& directory) {
  const std::optional<int64_t> type = FileSystemTypeOf(directory.get());
  return type && type != OVERLAYFS_SUPER_MAGIC && type != BTRFS_SUPER_MAGIC;
}

}  // namespace

ProcessRoot::Member::Member(std::shared_ptr<ProcessRoot> root, pid_t thread, MountUse mount)
    : root_(std::move(root)), thread_(thread), mount_(std::move(mount)) {
  const std::lock_guard lock(root_->mutex_);
  ++root_->members_[thread_];
}

ProcessRoot::Member::~Member() {
  SharedDescriptor closing;
  const std::lock_guard lock(root_->mutex_);
  if (--root_->members_[thread_] == 0) root_->members_.erase(thread_);
  if (root_->members_.empty()) closing = root_->slot_.Take();
}

ProcessRoot::ProcessRoot(const Descriptor& directory, const FileStatus& status,
                         std::shared_ptr<DescriptorCache> descriptors)
    : status_(status),
      jail_(JailOf(directory)),
      maps_show_device_(MapsShowDeviceOf(directory)),
      slot_(std::move(descriptors), DescriptorCache::Worth::kLow) {}

void ProcessRoot::Keep(SharedDescriptor directory, int64_t jail_until_ns) {
  if (!directory) return;
  // Setting can close others, which can hang, so it is done without the lock and undone if need be.
  const auto is_wanted = [&] {
    const std::lock_guard lock(mutex_);
    jail_until_ns_ = std::max(jail_until_ns_, jail_until_ns);
    return !members_.empty() && (jail_.empty() || MonotonicNs() < jail_until_ns_);
  };
  if (!is_wanted()) return;
  slot_.Set(std::move(directory));
  if (!is_wanted()) slot_.Take();
}

bool ProcessRoot::CloseJailIfDue(int64_t now_ns) {
  SharedDescriptor closing;
  const std::lock_guard lock(mutex_);
  if (now_ns < jail_until_ns_ && !members_.empty()) return false;
  closing = slot_.Take();
  return true;
}

bool ProcessRoot::HasMembers() {
  const std::lock_guard lock(mutex_);
  return !members_.empty();
}

bool ProcessRoot::IsThis(const Descriptor& directory) const {
  const std::optional<FileStatus> status = StatusOf(directory.get());
  return status && status->mount == status_.mount && status->device == status_.device &&
         status->inode == status_.inode;
}

absl::StatusOr<SharedDescriptor> ProcessRoot::Open() {
  if (SharedDescriptor open = slot_.Get()) return open;
  std::vector<std::string> paths;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [thread, count] : members_) {
      paths.push_back(fmt::format("/proc/{}/root", thread));
      if (paths.size() == kMaxMembersTried) break;
    }
  }
  for (const std::string& path : paths) {
    Descriptor directory = OpenPath(path, O_PATH | O_DIRECTORY);
    if (!directory && (errno == EMFILE || errno == ENFILE)) {
      return ErrnoFailure("cannot open {}", path);
    }
    if (!directory || !IsThis(directory)) continue;
    auto shared = std::make_shared<const Descriptor>(std::move(directory));
    Keep(shared, 0);
    return shared;
  }
  // What lies in our own tree outlives its processes.
  ASSIGN_OR_RETURN(const RootDirectory own_root, RootDirectory::Open("/"));
  ASSIGN_OR_RETURN(Descriptor directory, own_root.Locate(jail_ + "/"));
  if (!IsThis(directory)) return Failure("the process's root is gone");
  return std::make_shared<const Descriptor>(std::move(directory));
}

absl::StatusOr<SharedDescriptor> ProcessRoot::OpenOutside() {
  ASSIGN_OR_RETURN(const SharedDescriptor inside, Open());
  std::string way_up = ".";
  for (auto depth = std::ranges::count(jail_, '/'); depth > 0; --depth) way_up += "/..";
  Descriptor top(static_cast<int>(GuardedCall({CallSubject::Kind::kTree, inside->get()}, SYS_openat,
                                              inside->get(), way_up.c_str(), O_PATH | O_CLOEXEC)));
  if (!top) return ErrnoFailure("cannot leave {}", jail_);
  return std::make_shared<const Descriptor>(std::move(top));
}

}  // namespace everflame
