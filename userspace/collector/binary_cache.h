#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <tuple>

#include "userspace/base/files.h"
#include "userspace/process/mapping.h"
#include "userspace/unwind/address_space.h"

namespace everflame {

// A mapped file, shared by the processes of one root.
struct Binary {
  std::shared_ptr<const FileCode> file;
  std::unique_ptr<UnwindTable> table;  // Null unless the file is ELF and could be read.
  int64_t last_used_ns = 0;
  uint64_t mount = 0;  // 0 if unknown.
};

// Opens mapped files and processes' roots, each once. It holds a bounded number of descriptors,
// and no container can take them all.
class BinaryCache {
 public:
  using Root = std::shared_ptr<const RootDirectory>;

  BinaryCache(size_t max_files, size_t max_rule_bytes);

  // Null if the thread is gone or not ours to look at.
  Root OpenRoot(pid_t thread);
  // Never null: a file that cannot be read still has its path.
  std::shared_ptr<Binary> Open(pid_t thread, const Mapping& mapping, const Root& root);
  std::shared_ptr<Binary> Unreadable(const std::string& path);

  // Closes what has not been needed for a while, and brings the unwind rules within their limit.
  void Trim(int64_t now_ns);
  void ReleaseMemory();

  uint64_t unreadable_files() const { return unreadable_files_; }
  uint64_t files_over_limit() const { return files_over_limit_; }

 private:
  // The root, then device and inode as the maps give them. A file holds its root open, so one
  // that containers shared would keep the first of them mounted.
  using Place = std::tuple<const RootDirectory*, dev_t, uint64_t>;
  // With size and time of modification, since files are rewritten in place.
  using Identity = std::tuple<Place, int64_t, uint64_t>;

  static std::optional<Identity> Identify(const Place& place, int fd);
  std::shared_ptr<Binary> FindUnchanged(const Place& place) const;
  bool IsFairShare(size_t own, size_t all) const;
  bool HasRoomFor(const RootDirectory* root) const;
  std::vector<std::shared_ptr<Binary>> WorthKeeping(int64_t now_ns) const;
  void CloseUnused(int64_t unused_since_ns);

  size_t max_files_;
  size_t max_rule_bytes_;
  std::shared_ptr<Binary> vdso_;
  absl::flat_hash_map<Identity, std::shared_ptr<Binary>> binaries_;
  absl::flat_hash_map<Place, Identity> last_seen_at_;  // Saves opening a file again.
  absl::flat_hash_map<std::string, std::weak_ptr<Binary>> unreadable_;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, std::weak_ptr<const RootDirectory>> roots_;
  uint64_t unreadable_files_ = 0;
  uint64_t files_over_limit_ = 0;
};

}  // namespace everflame
