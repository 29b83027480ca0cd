#include "userspace/process/inode_key.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "userspace/base/guarded_call.h"

namespace everflame {
namespace {

constexpr int kHandleOnlyIdentifies = 0x200;  // AT_HANDLE_FID, since Linux 6.5.
constexpr int kOverlayHandleType = 0xf8;

// A `struct file_handle` that holds overlayfs's `struct ovl_fh`.
struct OverlayHandle {
  uint32_t bytes = MAX_HANDLE_SZ;
  int32_t type = 0;
  std::array<uint8_t, 7> header{};
  uint8_t layer_handle_type = 0;
  std::array<uint8_t, 16> layer_uuid{};
  std::array<uint8_t, MAX_HANDLE_SZ - 24> layer_handle{};
  int32_t mount = 0;  // The call's other output.
};

// Overlayfs makes its handles from the layer's UUID and the layer's own handle, so they are the
// same in every overlay of that layer.
std::optional<std::string> LayerHandleOf(int fd) {
  OverlayHandle handle;
  uint8_t* buffer = CallBuffer(sizeof(handle)).data();
  std::memcpy(buffer, &handle, sizeof(handle));
  if (GuardedCall({CallSubject::Kind::kFileSystem, fd}, SYS_name_to_handle_at, fd, "", buffer,
                  buffer + offsetof(OverlayHandle, mount),
                  AT_EMPTY_PATH | kHandleOnlyIdentifies) != 0) {
    return std::nullopt;
  }
  std::memcpy(&handle, buffer, sizeof(handle));
  // FUSE has no UUID and these two types, and its server can make up the rest.
  const bool may_be_fuse = handle.layer_uuid == decltype(handle.layer_uuid){} &&
                           (handle.layer_handle_type == 0x81 || handle.layer_handle_type == 0x82);
  const bool is_nested = handle.layer_handle_type == kOverlayHandleType;
  if (handle.type != kOverlayHandleType || may_be_fuse || is_nested) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(buffer) + offsetof(OverlayHandle, header),
                     std::min<size_t>(handle.bytes, MAX_HANDLE_SZ));
}

template <typename... Numbers>
std::string PackNumbers(Numbers... numbers) {
  const std::array words = {static_cast<uint64_t>(numbers)...};
  return {reinterpret_cast<const char*>(words.data()), sizeof(words)};
}

}  // namespace

absl::StatusOr<std::string> InodeKeyOf(const LocatedFile& file, const Mapping* mapping) {
  const FileStatus& status = file.status;
  const std::string version =
      PackNumbers(file.file_system, status.size, status.modified_unix_ns, status.changed_unix_ns);
  if (!file.is_on_overlay()) return version + PackNumbers(status.device, status.inode);

  // Two containers may write over one lower file within a tick of the clock, and the handle stays
  // the lower file's. The first page has the build ID.
  ASSIGN_OR_RETURN(const Descriptor readable, ReopenRegularFile(file.path_only));
  std::array<uint8_t, 4096> page{};
  ReadAt(readable.get(), 0, page);
  const std::string_view start(reinterpret_cast<const char*>(page.data()), page.size());
  const std::string key = version + PackNumbers(std::hash<std::string_view>()(start));
  if (const auto handle = LayerHandleOf(readable.get())) return key + *handle;

  // Kernels that give no such handle show the layer's device and inode in the maps.
  const std::optional<Mapping> ours = mapping == nullptr ? AsMapped(readable) : std::nullopt;
  if (ours) mapping = &*ours;
  if (mapping == nullptr) return key + PackNumbers(status.device, status.inode);
  return key + PackNumbers(mapping->device, mapping->inode);
}

}  // namespace everflame
