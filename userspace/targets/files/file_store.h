#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/binary/unwind_table.h"
#include "userspace/process/mapped_file.h"
#include "userspace/targets/files/file_content.h"

namespace everflame {

// One ELF file's bytes, under whichever paths and in whichever containers they are seen.
struct StoredFile {
  std::shared_ptr<FileContent> content;
  std::shared_ptr<const ElfFile> elf;
  std::shared_ptr<UnwindTable> table;  // Null until it is mapped.
  uint64_t owner = 0;                  // The root mount of the first process that had it.
  int64_t last_used_ns = 0;
  size_t copied_bytes = 0;
  bool is_all_from_copy = false;  // So its owner cannot have shown us other bytes in between.
  bool has_twins = false;         // Other inodes with equal bytes, which rely on the copy.
};

// Gives each file one identity, and keeps it readable without keeping its mount busy.
// docs/files.md has the rules.
class FileStore {
 public:
  struct Limits {
    size_t files = 0;
    size_t copied_bytes = 0;
  };

  FileStore(Limits limits, std::shared_ptr<DescriptorCache> descriptors)
      : limits_(limits), descriptors_(std::move(descriptors)) {}

  // `mapping` may be null. The status is "invalid argument" for a file that is not ELF, and "out of
  // range" if the container has had its share of the files.
  absl::StatusOr<std::shared_ptr<StoredFile>> Open(const LocatedFile& file, const Mapping* mapping,
                                                   const std::shared_ptr<const FileSource>& source);
  MountUse UseMount(uint64_t mount);

  // Closes the descriptors that alone keep a mount busy, except those that have to be parked.
  void ReleaseFinishedMounts();
  // These are of files that are too large to copy. Keep them until the samples so far are named.
  bool has_parked() const { return !parked_.empty(); }
  std::vector<SharedDescriptor> TakeParked();

  // Forgets what was worked out from files that could not be read then, and now can.
  void RecoverFailed();
  // Drops the files that nobody refers to.
  void Trim(int64_t now_ns);
  std::span<const std::shared_ptr<StoredFile>> files() const { return files_; }

 private:
  absl::StatusOr<std::shared_ptr<StoredFile>> Add(const LocatedFile& file,
                                                  const FileSource& source);
  bool IsFairShare(uint64_t owner) const;
  bool MakeCopy(StoredFile& file, bool may_evict);
  void EvictCopies(size_t wanted_bytes);

  const Limits limits_;
  const std::shared_ptr<DescriptorCache> descriptors_;
  std::vector<std::shared_ptr<StoredFile>> files_;
  absl::flat_hash_map<std::string, std::weak_ptr<StoredFile>> by_inode_;
  size_t copied_bytes_ = 0;

  absl::flat_hash_map<uint64_t, std::weak_ptr<const void>> mounts_;
  const std::shared_ptr<std::atomic<bool>> has_finished_mount_ =
      std::make_shared<std::atomic<bool>>();
  absl::flat_hash_map<const FileContent*, SharedDescriptor> parked_;
};

}  // namespace everflame
