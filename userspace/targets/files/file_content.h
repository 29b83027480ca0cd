#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "userspace/base/clock.h"
#include "userspace/base/token_bucket.h"
#include "userspace/binary/elf/elf_file.h"
#include "userspace/process/process_root.h"

namespace everflame {

using SharedPath = std::shared_ptr<const std::string>;

// One process's way to a file. It lives as long as that process does.
struct FileSource {
  std::shared_ptr<ProcessRoot> root;  // May be null.
  SharedPath path;
  MountUse mount;
  dev_t device = 0;
  uint64_t start = 0;  // These three are 0 for a debug file, which nobody maps.
  uint64_t end = 0;
  pid_t thread = 0;
  bool is_outside_jail = false;
};

// A hash of a few pages. It tells most files apart, but does not prove two equal.
size_t FingerprintOf(int fd, uint64_t size);

// The bytes of one version of a file. They come from a copy in memory if there is one, and else
// from the file, which is opened again when need be and is checked after each read. It is changed
// by one thread, and can be read by any.
class FileContent final : public FileBytes {
 public:
  FileContent(const FileStatus& version, size_t fingerprint,
              std::shared_ptr<DescriptorCache> descriptors);

  uint64_t size() const override { return size_; }
  size_t Read(uint64_t file_offset, std::span<uint8_t> out) const override;
  uint64_t recoveries() const override { return recoveries_; }
  size_t fingerprint() const { return fingerprint_; }

  // Whether a read has failed since the last recovery.
  bool has_failed() const { return has_failed_; }
  bool Recover();

  // Whether the same version of the inode, seen with this device, may share this object.
  bool Admit(dev_t device);
  void AddSource(const std::shared_ptr<const FileSource>& source);
  bool HasSource() const { return !LiveSources().empty(); }

  bool NeedsDescriptor() const { return !copy() && !slot_.Get(); }
  void Hold(SharedDescriptor file, const MountUse& mount) const;
  // Holds a new descriptor from one of the sources. Null if none of them gives one.
  SharedDescriptor Reopen() const;
  // Gives up a descriptor that alone keeps its mount busy. Reads use it until the caller drops it.
  SharedDescriptor ReleaseFinishedMount();
  void Close() { slot_.Take(); }

  using Copy = std::shared_ptr<const std::vector<uint8_t>>;
  Copy copy() const;
  bool MakeCopy();
  void DropCopy();

 private:
  std::vector<std::shared_ptr<const FileSource>> LiveSources() const;
  SharedDescriptor OpenFrom(const FileSource& source) const;
  SharedDescriptor FindDescriptor() const;
  bool IsUnchanged(const Descriptor& file) const;

  const uint64_t size_;
  const uint64_t inode_;
  const dev_t first_device_;
  const int64_t modified_unix_ns_;
  const size_t fingerprint_;
  mutable DescriptorCache::Slot slot_;
  mutable std::atomic<bool> has_failed_ = false;
  std::atomic<uint64_t> recoveries_ = 0;

  mutable std::mutex mutex_;  // Never held during a system call.
  Copy copy_;
  std::vector<std::weak_ptr<const FileSource>> sources_;
  FileSource last_source_;  // Without its mount.
  mutable std::optional<std::weak_ptr<const void>> held_mount_;
  mutable std::weak_ptr<const Descriptor> released_;
  // Symbolization makes many reads in a row, and a file that is gone must not be sought for each.
  mutable TokenBucket failed_reopens_{100 * kMillisecond};
  mutable int64_t changed_unix_ns_;
  mutable bool has_diverged_ = false;  // From the version that other overlays have.
  bool is_in_several_overlays_ = false;
};

}  // namespace everflame
