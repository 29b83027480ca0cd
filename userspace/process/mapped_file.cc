#include "userspace/process/mapped_file.h"

#include <fcntl.h>

namespace everflame {
namespace {

// Overlayfs and btrfs report other devices to stat than to the maps, and overlayfs may put a layer
// number in the inode's high bits.
bool IsMappedInode(const absl::StatusOr<Descriptor>& file, const Mapping& mapping) {
  const std::optional<struct stat> status = file.ok() ? StatusOf(file->get()) : std::nullopt;
  return status && static_cast<uint32_t>(status->st_ino) == static_cast<uint32_t>(mapping.inode);
}

absl::StatusOr<Descriptor> OpenInOwnRoot(const std::string& path) {
  const Descriptor found = OpenPath(path, O_PATH);
  if (!found) return ErrnoFailure("cannot open {}", path);
  return ReopenRegularFile(found);
}

}  // namespace

absl::StatusOr<Descriptor> OpenMappedFile(pid_t thread, const Mapping& mapping,
                                          const RootDirectory* root) {
  absl::StatusOr<Descriptor> file = OpenInOwnRoot(
      fmt::format("/proc/{}/map_files/{:x}-{:x}", thread, mapping.start, mapping.end));
  if (IsMappedInode(file, mapping)) return file;
  if (root != nullptr) {
    file = root->OpenRegularFile(mapping.path);
    if (IsMappedInode(file, mapping)) return file;
  }
  file = OpenInOwnRoot(fmt::format("/proc/{}/exe", thread));
  if (IsMappedInode(file, mapping)) return file;

  // For a chrooted process, /proc gives paths from our own root.
  ASSIGN_OR_RETURN(const RootDirectory own_root, RootDirectory::Open("/"));
  file = own_root.OpenRegularFile(mapping.path);
  if (IsMappedInode(file, mapping)) return file;
  return Failure("{} is gone or was replaced", mapping.path);
}

}  // namespace everflame
