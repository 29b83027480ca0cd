#pragma once

#include <linux/magic.h>

#include <functional>

#include "userspace/base/files.h"
#include "userspace/process/mapping.h"

namespace everflame {

// A file that has been found, but not opened for reading.
struct LocatedFile {
  Descriptor path_only;
  FileStatus status;
  int64_t file_system = 0;     // A magic number of <linux/magic.h>.
  bool is_mapped_now = false;  // It was found through the process, and not by its path.

  bool is_on_overlay() const { return file_system == OVERLAYFS_SUPER_MAGIC; }
};

// Takes an O_PATH descriptor, or the failure to get one.
absl::StatusOr<LocatedFile> InspectLocated(absl::StatusOr<Descriptor> path_only);

// Looks wherever a mapping's file can be, and gives the first that `is_it` accepts. `root` is the
// process's, and may be null. A lack of descriptors is the status "resource exhausted".
absl::StatusOr<LocatedFile> LocateFile(pid_t thread, const Mapping& mapping,
                                       const RootDirectory* root,
                                       const std::function<bool(const LocatedFile&)>& is_it);

// The very file that is mapped, even if it was deleted or the process has exited, and never another
// that has taken its path.
absl::StatusOr<LocatedFile> LocateMappedFile(pid_t thread, const Mapping& mapping,
                                             const RootDirectory* root);
absl::StatusOr<Descriptor> OpenMappedFile(pid_t thread, const Mapping& mapping,
                                          const RootDirectory* root);

// How the kernel would show a mapping of this file, with which device and inode. On overlayfs those
// are not what stat gives. It takes far longer than stat.
std::optional<Mapping> AsMapped(const Descriptor& readable);

}  // namespace everflame
