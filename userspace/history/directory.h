#pragma once

#include <atomic>

#include "userspace/base/descriptor.h"
#include "userspace/base/status.h"
#include "userspace/history/block.h"

namespace everflame {

// A block's file. Once discarded, it stays until the last query that may read it has ended.
class BlockFile {
 public:
  BlockFile(std::shared_ptr<const Descriptor> directory, std::string name)
      : directory_(std::move(directory)), name_(std::move(name)) {}
  BlockFile(const BlockFile&) = delete;
  BlockFile& operator=(const BlockFile&) = delete;
  ~BlockFile();

  // DataLoss if the file is at fault, rather than the moment.
  absl::StatusOr<std::string> Read() const;
  bool Exists() const;
  void Discard() { discarded_ = true; }
  // Renames the file, and returns it under its new name.
  std::shared_ptr<BlockFile> SetAside() const;

 private:
  const std::shared_ptr<const Descriptor> directory_;
  const std::string name_;
  std::atomic<bool> discarded_ = false;
};

// The data directory, locked for this process. Files with names that are not ours are left alone.
class HistoryDirectory {
 public:
  static constexpr int kFormatVersion = 1;

  struct Listing {
    Blocks blocks;
    Blocks set_aside;
    uint64_t newly_damaged = 0;
  };

  // Creates it if need be. A full disk is no error.
  static absl::StatusOr<HistoryDirectory> Open(const std::string& path);

  // Also clears away what a crash left half written.
  absl::StatusOr<Listing> Recover();

  // Makes the directory again if it was deleted, moved away or emptied. True if it had been.
  absl::StatusOr<bool> Restore();

  // When this returns a file, it is whole and will survive a loss of power.
  absl::StatusOr<std::shared_ptr<BlockFile>> Write(const std::string& name,
                                                   std::string_view content);

  // What a file of that size takes up.
  static int64_t DiskBytes(int64_t size);

 private:
  HistoryDirectory(const std::string& path, Descriptor directory);

  absl::Status ReadVersion();
  absl::Status WriteVersion();
  absl::Status WriteDurably(const std::string& name, std::string_view content) const;
  void AddToListing(const std::string& name, Listing& listing) const;

  std::string path_;
  std::string shown_;  // The path, for messages.
  std::shared_ptr<const Descriptor> directory_;
  bool has_version_ = false;
  bool version_was_damaged_ = false;
};

}  // namespace everflame
