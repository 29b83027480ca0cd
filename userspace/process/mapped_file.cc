#include "userspace/process/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "userspace/base/guarded_call.h"

namespace everflame {
namespace {

bool IsMappedInode(const LocatedFile& file, const Mapping& mapping) {
  // Overlayfs and btrfs report other devices to stat than to the maps, and overlayfs may put a
  // layer number in the inode's high bits.
  if (static_cast<uint32_t>(file.status.inode) == static_cast<uint32_t>(mapping.inode)) return true;
  // After a copy up, stat still gives the lower inode, but older kernels' maps give the upper one.
  if (!file.is_on_overlay()) return false;
  const absl::StatusOr<Descriptor> readable = ReopenRegularFile(file.path_only);
  const std::optional<Mapping> ours = readable.ok() ? AsMapped(*readable) : std::nullopt;
  return ours && ours->device == mapping.device && ours->inode == mapping.inode;
}

absl::StatusOr<Descriptor> LocateInProc(const std::string& path) {
  Descriptor found = OpenPath(path, O_PATH);
  if (!found) return ErrnoFailure("cannot open {}", path);
  return found;
}

}  // namespace

absl::StatusOr<LocatedFile> InspectLocated(absl::StatusOr<Descriptor> path_only) {
  RETURN_IF_ERROR(path_only.status());
  const std::optional<FileStatus> status = StatusOf(path_only->get());
  const auto file_system = status ? FileSystemTypeOf(path_only->get()) : std::nullopt;
  if (!file_system) return ErrnoFailure("cannot inspect the file");
  if (!status->is_regular) return InvalidInput("not a regular file");
  return LocatedFile{*std::move(path_only), *status, *file_system};
}

absl::StatusOr<LocatedFile> LocateFile(pid_t thread, const Mapping& mapping,
                                       const RootDirectory* root,
                                       const std::function<bool(const LocatedFile&)>& is_it) {
  enum class Place : uint8_t { kMapFiles, kRoot, kProgram, kOwnRoot };
  const auto look_in = [&](Place place) -> absl::StatusOr<Descriptor> {
    if (place == Place::kMapFiles) {
      return LocateInProc(
          fmt::format("/proc/{}/map_files/{:x}-{:x}", thread, mapping.start, mapping.end));
    }
    if (place == Place::kProgram) return LocateInProc(fmt::format("/proc/{}/exe", thread));
    if (place == Place::kRoot) return root ? root->Locate(mapping.path) : Failure("no root");
    // The process may have mapped it before it called chroot.
    ASSIGN_OR_RETURN(const RootDirectory own_root, RootDirectory::Open("/"));
    return own_root.Locate(mapping.path);
  };
  for (const Place place : {Place::kMapFiles, Place::kRoot, Place::kProgram, Place::kOwnRoot}) {
    absl::StatusOr<LocatedFile> file = InspectLocated(look_in(place));
    if (absl::IsResourceExhausted(file.status())) return file;
    if (!file.ok() || !is_it(*file)) continue;
    file->is_mapped_now = place == Place::kMapFiles || place == Place::kProgram;
    return file;
  }
  return Failure("{} is gone or was replaced", mapping.path);
}

absl::StatusOr<LocatedFile> LocateMappedFile(pid_t thread, const Mapping& mapping,
                                             const RootDirectory* root) {
  return LocateFile(thread, mapping, root,
                    [&](const LocatedFile& file) { return IsMappedInode(file, mapping); });
}

absl::StatusOr<Descriptor> OpenMappedFile(pid_t thread, const Mapping& mapping,
                                          const RootDirectory* root) {
  ASSIGN_OR_RETURN(const LocatedFile file, LocateMappedFile(thread, mapping, root));
  return ReopenRegularFile(file.path_only);
}

std::optional<Mapping> AsMapped(const Descriptor& readable) {
  const long address = GuardedCall({CallSubject::Kind::kFileSystem, readable.get()}, SYS_mmap, 0, 1,
                                   PROT_NONE, MAP_PRIVATE, readable.get(), 0);
  if (address == -1) return std::nullopt;
  const std::string start = fmt::format("{:08x}-", address);
  std::optional<Mapping> mapping;
  ForEachLine("/proc/self/maps", [&](std::string_view line) {
    if (line.starts_with(start)) mapping = ParseAnyMapsLine(line);
  }).IgnoreError();
  munmap(reinterpret_cast<void*>(address), 1);
  return mapping;
}

}  // namespace everflame
