#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <tuple>

#include "userspace/base/clock.h"
#include "userspace/base/token_bucket.h"
#include "userspace/targets/files/debug_candidates.h"
#include "userspace/unwind/address_space.h"

namespace everflame {

// A mapped file, shared by all processes that have the same bytes and debug files at one path.
struct Binary {
  std::shared_ptr<const FileCode> file;
  std::shared_ptr<UnwindTable> table;  // Null unless the file is ELF and could be read.
  // The file and then its debug candidates.
  std::vector<std::shared_ptr<StoredFile>> stored;
  int64_t last_used_ns = 0;

  bool HasFailed() const { return !stored.empty() && stored[0]->content->has_failed(); }
};

using FileSources = std::vector<std::shared_ptr<const FileSource>>;

// Finds the Binary for each mapping, and the root of each process.
class BinaryCache {
 public:
  static constexpr size_t kMaxFiles = 16384;

  // Copies of files may take half as much memory as unwind rules, up to 32 MiB.
  BinaryCache(size_t max_descriptors, size_t max_rule_bytes, size_t max_files = kMaxFiles);

  struct Root {
    std::shared_ptr<ProcessRoot> root;
    std::shared_ptr<const ProcessRoot::Member> member;  // To be dropped when the process ends.
  };
  // Fails if the thread is gone or not ours to look at, or with "resource exhausted".
  absl::StatusOr<Root> OpenRoot(pid_t thread);

  // Who has a mapping, and when.
  struct Mapper {
    pid_t thread = 0;
    std::shared_ptr<ProcessRoot> root;  // May be null.
    int64_t unix_ns = 0;                // A file that was written later is not the one.
  };
  struct Opened {
    std::shared_ptr<Binary> binary;  // Never null: a file that cannot be read still has its path.
    FileSources sources;             // To be dropped when the process ends.
    int64_t changed_unix_ns = 0;
    bool is_on_overlay = false;
    bool is_worth_retrying = false;
  };
  Opened Open(const Mapper& mapper, const Mapping& mapping);
  std::shared_ptr<Binary> Unreadable(const std::string& path);
  // Many processes map the same paths.
  SharedPath Intern(const std::string& path);

  // Call this after each drain. It lets go of what finished processes had.
  void EndDrain();
  // Whether ending the batch now would let a mount go that only we keep busy.
  bool WantsBatchEnd() const;
  // Call this as a batch ends, and keep the result until its samples have been named.
  std::vector<SharedDescriptor> Trim(int64_t now_ns);
  void ReleaseMemory();

  const std::shared_ptr<DescriptorCache>& descriptors() const { return descriptors_; }
  bool IsOwnRoot(const ProcessRoot* root) const { return root == own_root_.root.get(); }
  // It grows whenever a root with living processes may have been closed.
  uint64_t closed_roots() const { return closed_jails_ + descriptors_->evictions(); }
  bool keeps_mount_busy() const { return store_.has_parked(); }
  uint64_t unreadable_files() const { return unreadable_files_; }
  uint64_t files_over_limit() const { return files_over_limit_; }

 private:
  using NameSources = std::vector<const void*>;  // StoredFiles, and then a root or null.
  // What a search for debug files found. It holds what its key points to.
  struct Search {
    std::shared_ptr<ProcessRoot> root;
    SharedPath path;
    std::shared_ptr<Binary> binary;
    DebugCandidates candidates;
  };

  absl::StatusOr<Opened> TryOpen(const Mapper& mapper, const Mapping& mapping);
  std::shared_ptr<Binary> BinaryFor(const std::shared_ptr<StoredFile>& file,
                                    const DebugCandidates& candidates, const FileSource& source);
  void DropUnused(size_t keep, int64_t unused_since_ns);
  void LimitRules();

  const size_t max_rule_bytes_;
  const std::shared_ptr<DescriptorCache> descriptors_;
  FileStore store_;
  std::shared_ptr<Binary> vdso_;
  absl::flat_hash_map<std::pair<NameSources, std::string>, std::shared_ptr<Binary>> binaries_;
  absl::flat_hash_map<std::pair<NameSources, std::string>, std::weak_ptr<const FileCode>> by_name_;
  absl::flat_hash_map<std::string, std::weak_ptr<Binary>> unreadable_;
  absl::flat_hash_map<std::tuple<const ProcessRoot*, const StoredFile*, const std::string*>, Search>
      searches_;  // Of this batch.
  absl::flat_hash_map<std::string_view, SharedPath> paths_;
  size_t paths_when_pruned_ = 0;

  absl::flat_hash_map<std::tuple<uint64_t, dev_t, uint64_t>, std::weak_ptr<ProcessRoot>> roots_;
  std::vector<std::shared_ptr<ProcessRoot>> young_jails_;
  uint64_t closed_jails_ = 0;
  Root own_root_;
  DebugCandidateFinder debug_finder_{store_, own_root_.root};

  TokenBucket recoveries_{kSecond / 2};
  TokenBucket early_ends_{2 * kSecond};  // Each takes a sweep of all threads.
  int64_t parked_at_ns_ = 0;
  uint64_t unreadable_files_ = 0;
  uint64_t files_over_limit_ = 0;
};

}  // namespace everflame
