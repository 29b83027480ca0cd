#pragma once

#include "userspace/binary/elf/debug_files.h"
#include "userspace/targets/files/file_store.h"

namespace everflame {

// The files that one process's root offers as debug files of a mapped file. They are part of its
// identity: a container may bring any debug file, and only its own frames may get those names.
struct DebugCandidates {
  struct Found {
    std::shared_ptr<StoredFile> file;
    FileSource source;  // Without its mount.
    uint64_t mount = 0;
  };
  std::vector<Found> files;
};

// Looks for them. It remembers what is the same for many containers until Forget() is called.
class DebugCandidateFinder {
 public:
  DebugCandidateFinder(FileStore& store, std::shared_ptr<ProcessRoot> own_root)
      : store_(store), own_root_(std::move(own_root)) {}

  // `source` is the mapped file's. It fails only for a lack of descriptors.
  absl::StatusOr<DebugCandidates> Find(const ElfFile& elf, const LocatedFile& located,
                                       const FileSource& source);
  void Forget();

 private:
  struct Tree;
  using Result = absl::StatusOr<DebugCandidates::Found>;

  absl::Status Search(const DebugSearch& search, std::span<const Tree> trees, bool first_is_enough,
                      DebugCandidates& candidates);
  Result Open(const Tree& tree, const std::string& path);
  Result OpenInOwnRoot(const Tree& tree, const std::string& path);
  bool LacksDebugDirectory(const std::shared_ptr<ProcessRoot>& root);

  FileStore& store_;
  const std::shared_ptr<ProcessRoot> own_root_;
  absl::flat_hash_map<std::string, Result> in_own_root_;
  // A process's files are opened one after another.
  std::weak_ptr<ProcessRoot> last_root_;
  bool last_root_lacks_directory_ = false;
};

// `elf` as the symbolizer is to see it.
std::shared_ptr<const ElfFile> WithDebugCandidates(const ElfFile& elf,
                                                   const DebugCandidates& candidates);

}  // namespace everflame
