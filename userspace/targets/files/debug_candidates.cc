#include "userspace/targets/files/debug_candidates.h"

namespace everflame {

struct DebugCandidateFinder::Tree {
  std::shared_ptr<ProcessRoot> root;
  bool is_outside_jail = false;
  bool has_the_file = false;  // Otherwise it is our own, and only /usr/lib/debug may be searched.
  bool lacks_debug_directory = false;

  absl::StatusOr<LocatedFile> Locate(const std::string& path) const {
    return InspectLocated((is_outside_jail ? root->outside() : root->directory()).Locate(path));
  }
};

absl::StatusOr<DebugCandidates> DebugCandidateFinder::Find(const ElfFile& elf,
                                                           const LocatedFile& located,
                                                           const FileSource& source) {
  std::vector<Tree> trees;
  if (source.root) {
    trees.push_back({.root = source.root,
                     .has_the_file = true,
                     .lacks_debug_directory = LacksDebugDirectory(source.root)});
  }
  // A daemon that has called chroot has left its own files behind.
  if (source.root && !source.root->jail().empty()) {
    const Tree outside{.root = source.root, .is_outside_jail = true, .has_the_file = true};
    const absl::StatusOr<LocatedFile> there = outside.Locate(*source.path);
    if (there.ok() && there->status.device == located.status.device &&
        there->status.inode == located.status.inode) {
      trees.push_back(outside);
    }
  }
  if (own_root_ && source.root != own_root_) trees.push_back({.root = own_root_});

  DebugCandidates candidates;
  if (!elf.FindSection(".symtab") || !elf.FindSection(".debug_info")) {
    // Without a build ID it takes a checksum to tell, which is left to the symbolizer.
    RETURN_IF_ERROR(
        Search(SearchForDebugFile(elf, *source.path), trees, !elf.build_id().empty(), candidates));
  }
  std::vector<const ElfFile*> with_dwarf = {&elf};
  for (const auto& found : candidates.files) with_dwarf.push_back(found.file->elf.get());
  for (const ElfFile* file : with_dwarf) {
    RETURN_IF_ERROR(
        Search(SearchForSupplementaryFile(*file), trees, /*first_is_enough=*/true, candidates));
  }
  return candidates;
}

absl::Status DebugCandidateFinder::Search(const DebugSearch& search, std::span<const Tree> trees,
                                          bool first_is_enough, DebugCandidates& candidates) {
  for (const Tree& tree : trees) {
    for (const std::string& path : search.paths) {
      if (IsInDebugDirectory(path) ? tree.lacks_debug_directory : !tree.has_the_file) continue;
      Result found = tree.has_the_file ? Open(tree, path) : OpenInOwnRoot(tree, path);
      if (absl::IsResourceExhausted(found.status())) return found.status();
      if (!found.ok() || !search.may_match(*found->file->elf)) continue;
      candidates.files.push_back(*std::move(found));
      if (first_is_enough) return absl::OkStatus();
    }
  }
  return absl::OkStatus();
}

DebugCandidateFinder::Result DebugCandidateFinder::Open(const Tree& tree, const std::string& path) {
  ASSIGN_OR_RETURN(const LocatedFile file, tree.Locate(path));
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

DebugCandidateFinder::Result DebugCandidateFinder::OpenInOwnRoot(const Tree& tree,
                                                                 const std::string& path) {
  constexpr size_t kMaxRemembered = 256;
  if (const auto known = in_own_root_.find(path); known != in_own_root_.end()) return known->second;
  Result found = Open(tree, path);
  if (in_own_root_.size() == kMaxRemembered) in_own_root_.clear();
  if (found.ok() || absl::IsNotFound(found.status())) in_own_root_.emplace(path, found);
  return found;
}

bool DebugCandidateFinder::LacksDebugDirectory(const std::shared_ptr<ProcessRoot>& root) {
  if (last_root_.lock() != root) {
    last_root_ = root;
    last_root_lacks_directory_ =
        absl::IsNotFound(root->directory().Locate(std::string(kDebugDirectory)).status());
  }
  return last_root_lacks_directory_;
}

void DebugCandidateFinder::Forget() {
  in_own_root_.clear();
  last_root_.reset();
}

std::shared_ptr<const ElfFile> WithDebugCandidates(const ElfFile& elf,
                                                   const DebugCandidates& candidates) {
  ElfFile::Candidates plain;
  for (const auto& found : candidates.files) plain.push_back(found.file->elf);
  ElfFile::Candidates linked;  // A debug file's supplement is among the same candidates.
  linked.reserve(plain.size());
  for (const auto& candidate : plain) linked.push_back(candidate->WithCandidates(plain));
  return elf.WithCandidates(std::move(linked));
}

}  // namespace everflame
