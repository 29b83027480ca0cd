#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <mutex>

#include "userspace/base/descriptor_cache.h"
#include "userspace/base/files.h"

namespace everflame {

// Lives for as long as some process is known to keep a mount busy.
using MountUse = std::shared_ptr<const void>;

// The root directory of some processes. It is open only while one of them lives, and can be opened
// again through any of them. Any thread may use it.
class ProcessRoot {
 public:
  // One process's use of the root.
  class Member {
   public:
    Member(std::shared_ptr<ProcessRoot> root, pid_t thread, MountUse mount);
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    ~Member();

    const MountUse& mount() const { return mount_; }

   private:
    const std::shared_ptr<ProcessRoot> root_;
    const pid_t thread_;
    const MountUse mount_;
  };

  // `directory` is only looked at. Pass it to Keep() as well.
  ProcessRoot(const Descriptor& directory, const FileStatus& status,
              std::shared_ptr<DescriptorCache> descriptors);

  // Keeps the directory open while the root has members. A jail, which can be unmounted, is kept
  // only until `jail_until_ns`.
  void Keep(SharedDescriptor directory, int64_t jail_until_ns);
  void KeepJailOpen() { Keep(Open().value_or(nullptr), INT64_MAX); }
  // Returns whether the jail's time is up.
  bool CloseJailIfDue(int64_t now_ns);

  bool HasMembers();
  bool IsKeptOpen() const { return slot_.IsFilled(); }
  const RootDirectory& directory() const { return directory_; }
  uint64_t mount() const { return status_.mount; }
  // Whether a mapping with this device is known not to lie in the root's own file system.
  bool IsOnOtherMount(dev_t device) const { return maps_show_device_ && device != status_.device; }
  // Where the root lies, if its processes have called chroot. Otherwise empty.
  const std::string& jail() const { return jail_; }
  // The tree that has the jail in it.
  const RootDirectory& outside() const { return outside_; }

 private:
  absl::StatusOr<SharedDescriptor> Open();
  absl::StatusOr<SharedDescriptor> OpenOutside();
  bool IsThis(const Descriptor& directory) const;

  const FileStatus status_;
  const std::string jail_;
  const bool maps_show_device_;
  const RootDirectory directory_{[this] { return Open(); }};
  const RootDirectory outside_{[this] { return OpenOutside(); }};
  DescriptorCache::Slot slot_;

  std::mutex mutex_;
  absl::flat_hash_map<pid_t, int> members_;  // Around an exec, one thread is there twice.
  int64_t jail_until_ns_ = 0;
};

}  // namespace everflame
