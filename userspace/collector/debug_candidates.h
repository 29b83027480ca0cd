#pragma once

#include "userspace/collector/file_store.h"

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

// `source` is the mapped file's. It fails only for a lack of descriptors.
absl::StatusOr<DebugCandidates> FindDebugCandidates(FileStore& store, const ElfFile& elf,
                                                    const LocatedFile& located,
                                                    const FileSource& source,
                                                    const std::shared_ptr<ProcessRoot>& own_root);

// `elf` as the symbolizer is to see it.
std::shared_ptr<const ElfFile> WithDebugCandidates(const ElfFile& elf,
                                                   const DebugCandidates& candidates);

}  // namespace everflame
