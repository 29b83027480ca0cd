#include "userspace/collector/debug_candidates.h"

#include "userspace/binary/debug_files.h"

namespace everflame {
namespace {

struct DebugTree {
  std::shared_ptr<ProcessRoot> root;
  bool is_outside_jail = false;
  bool has_the_file = false;  // Otherwise only its /usr/lib/debug may be searched.

  const RootDirectory& directory() const {
    return is_outside_jail ? root->outside() : root->directory();
  }
};

class CandidateFinder {
 public:
  CandidateFinder(FileStore& store, std::vector<DebugTree> trees)
      : store_(store), trees_(std::move(trees)) {}

  // Without a build ID it takes a checksum to tell, which is left to the naming thread.
  absl::Status Find(const DebugSearch& search, bool first_is_enough) {
    for (const DebugTree& tree : trees_) {
      for (const std::string& path : search.paths) {
        if (!tree.has_the_file && !IsInDebugDirectory(path)) continue;
        absl::StatusOr<DebugCandidates::Found> found = Open(tree, path);
        if (absl::IsResourceExhausted(found.status())) return found.status();
        if (!found.ok() || !search.may_match(*found->file->elf)) continue;
        result.files.push_back(*std::move(found));
        if (first_is_enough) return absl::OkStatus();
      }
    }
    return absl::OkStatus();
  }

  DebugCandidates result;

 private:
  absl::StatusOr<DebugCandidates::Found> Open(const DebugTree& tree, const std::string& path) {
    ASSIGN_OR_RETURN(const LocatedFile file, InspectLocated(tree.directory().Locate(path)));
    DebugCandidates::Found found{.source = {.root = tree.root,
                                            .path = std::make_shared<const std::string>(path),
                                            .device = file.status.device,
                                            .is_outside_jail = tree.is_outside_jail},
                                 .mount = file.status.mount};
    const auto source = std::make_shared<FileSource>(found.source);
    source->mount = store_.UseMount(found.mount);
    ASSIGN_OR_RETURN(found.file, store_.Open(file, nullptr, source));
    return found;
  }

  FileStore& store_;
  std::vector<DebugTree> trees_;
};

bool HasFileAt(const DebugTree& tree, const std::string& path, const FileStatus& status) {
  const absl::StatusOr<LocatedFile> there = InspectLocated(tree.directory().Locate(path));
  return there.ok() && there->status.device == status.device && there->status.inode == status.inode;
}

}  // namespace

absl::StatusOr<DebugCandidates> FindDebugCandidates(FileStore& store, const ElfFile& elf,
                                                    const LocatedFile& located,
                                                    const FileSource& source,
                                                    const std::shared_ptr<ProcessRoot>& own_root) {
  std::vector<DebugTree> trees;
  if (source.root) trees.push_back({.root = source.root, .has_the_file = true});
  // A daemon that has called chroot has left its own files behind.
  if (source.root && !source.root->jail().empty()) {
    const DebugTree outside{.root = source.root, .is_outside_jail = true, .has_the_file = true};
    if (HasFileAt(outside, *source.path, located.status)) trees.push_back(outside);
  }
  if (own_root && source.root != own_root) trees.push_back({.root = own_root});

  CandidateFinder finder(store, std::move(trees));
  if (!elf.FindSection(".symtab") || !elf.FindSection(".debug_info")) {
    RETURN_IF_ERROR(finder.Find(SearchForDebugFile(elf, *source.path), !elf.build_id().empty()));
  }
  std::vector<const ElfFile*> with_dwarf = {&elf};
  for (const auto& found : finder.result.files) with_dwarf.push_back(found.file->elf.get());
  for (const ElfFile* file : with_dwarf) {
    RETURN_IF_ERROR(finder.Find(SearchForSupplementaryFile(*file), /*first_is_enough=*/true));
  }
  return std::move(finder.result);
}

std::shared_ptr<const ElfFile> WithDebugCandidates(const ElfFile& elf,
                                                   const DebugCandidates& candidates) {
  ElfFile::Candidates plain;
  for (const auto& found : candidates.files) plain.push_back(found.file->elf);
  ElfFile::Candidates linked;  // A debug file's supplement is among the same candidates.
  for (const auto& candidate : plain) linked.push_back(candidate->WithCandidates(plain));
  return elf.WithCandidates(std::move(linked));
}

}  // namespace everflame
