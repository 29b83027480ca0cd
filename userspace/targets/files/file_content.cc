#include "userspace/targets/files/file_content.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "userspace/base/clock.h"
#include "userspace/process/mapped_file.h"

namespace everflame {
namespace {

constexpr uint64_t kFingerprintPages = 8;
constexpr size_t kMaxSourcesTried = 8;

}  // namespace

size_t FingerprintOf(int fd, uint64_t size) {
  std::array<uint8_t, 4096> page{};
  const uint64_t pages = std::min(kFingerprintPages, (size + page.size() - 1) / page.size());
  size_t fingerprint = 0;
  for (uint64_t i = 0; i < pages; ++i) {
    const uint64_t offset = i == 0 ? 0 : (size - page.size()) / (pages - 1) * i;
    const std::string_view bytes(reinterpret_cast<char*>(page.data()), ReadAt(fd, offset, page));
    fingerprint = fingerprint * 31 + std::hash<std::string_view>()(bytes);
  }
  return fingerprint;
}

FileContent::FileContent(const FileStatus& version, size_t fingerprint,
                         std::shared_ptr<DescriptorCache> descriptors)
    : size_(version.size),
      inode_(version.inode),
      first_device_(version.device),
      modified_unix_ns_(version.modified_unix_ns),
      fingerprint_(fingerprint),
      slot_(std::move(descriptors), DescriptorCache::Worth::kHigh),
      changed_unix_ns_(version.changed_unix_ns) {}

size_t FileContent::Read(uint64_t file_offset, std::span<uint8_t> out) const {
  if (file_offset >= size_ || out.empty()) return 0;
  out = out.first(std::min<uint64_t>(out.size(), size_ - file_offset));
  if (const Copy bytes = copy()) {
    std::memcpy(out.data(), bytes->data() + file_offset, out.size());
    return out.size();
  }
  // If the open file has changed, another container may still have the old one.
  for (int attempt = 0; attempt < 2; ++attempt) {
    const SharedDescriptor file = FindDescriptor();
    if (!file) break;
    // A write sets the times before it changes a byte.
    if (ReadAt(file->get(), file_offset, out) == out.size() && IsUnchanged(*file))
      return out.size();
    slot_.Take();
    const std::lock_guard lock(mutex_);
    released_.reset();
  }
  std::ranges::fill(out, 0);
  has_failed_ = true;
  return 0;
}

bool FileContent::IsUnchanged(const Descriptor& file) const {
  const std::optional<FileStatus> now = StatusOf(file.get());
  if (!now || now->size != size_ || now->modified_unix_ns != modified_unix_ns_) return false;
  if (const std::lock_guard lock(mutex_); now->changed_unix_ns == changed_unix_ns_) return true;

  // It was probably renamed, deleted or given another mode. But a container can also rewrite its
  // overlay's file and set the time back, which must not reach the others.
  if (FingerprintOf(file.get(), size_) != fingerprint_) return false;
  const std::lock_guard lock(mutex_);
  if (is_in_several_overlays_) return false;
  has_diverged_ = true;
  changed_unix_ns_ = now->changed_unix_ns;
  return true;
}

bool FileContent::Admit(dev_t device) {
  const std::lock_guard lock(mutex_);
  if (has_diverged_) return false;
  is_in_several_overlays_ = is_in_several_overlays_ || device != first_device_;
  return true;
}

bool FileContent::Recover() {
  std::array<uint8_t, 1> byte{};
  if (Read(0, byte) == 0) return false;
  has_failed_ = false;
  ++recoveries_;
  return true;
}

void FileContent::AddSource(const std::shared_ptr<const FileSource>& source) {
  FileSource last = *source;
  last.mount = nullptr;
  const std::lock_guard lock(mutex_);
  if (sources_.size() == sources_.capacity()) {
    std::erase_if(sources_, [](const auto& known) { return known.expired(); });
    sources_.reserve(2 * sources_.size());
  }
  sources_.push_back(source);
  std::swap(last_source_, last);
  failed_reopens_.Refill();
}

// The oldest, which are the likeliest to stay.
std::vector<std::shared_ptr<const FileSource>> FileContent::LiveSources() const {
  std::vector<std::shared_ptr<const FileSource>> live;
  const std::lock_guard lock(mutex_);
  for (const auto& known : sources_) {
    if (auto source = known.lock()) live.push_back(std::move(source));
    if (live.size() == kMaxSourcesTried) break;
  }
  return live;
}

SharedDescriptor FileContent::OpenFrom(const FileSource& source) const {
  const RootDirectory* root = !source.root             ? nullptr
                              : source.is_outside_jail ? &source.root->outside()
                                                       : &source.root->directory();
  const auto is_it = [&](const LocatedFile& file) {
    return file.status.device == source.device && file.status.inode == inode_;
  };
  auto file = slot_.cache().Opening([&]() -> absl::StatusOr<Descriptor> {
    const Mapping mapping{.start = source.start, .end = source.end, .path = *source.path};
    ASSIGN_OR_RETURN(const LocatedFile found, LocateFile(source.thread, mapping, root, is_it));
    return ReopenRegularFile(found.path_only);
  });
  if (!file.ok() || !IsUnchanged(*file)) return nullptr;
  return std::make_shared<const Descriptor>(*std::move(file));
}

void FileContent::Hold(SharedDescriptor file, const MountUse& mount) const {
  slot_.Set(std::move(file));
  const std::lock_guard lock(mutex_);
  held_mount_ = mount;
}

SharedDescriptor FileContent::Reopen() const {
  for (const auto& source : LiveSources()) {
    if (SharedDescriptor file = OpenFrom(*source)) {
      Hold(file, source->mount);
      return file;
    }
  }
  return nullptr;
}

SharedDescriptor FileContent::FindDescriptor() const {
  if (SharedDescriptor file = slot_.Get()) return file;
  std::unique_lock lock(mutex_);
  if (SharedDescriptor file = released_.lock()) return file;
  if (!failed_reopens_.HasToken(MonotonicNs())) return nullptr;
  const FileSource last = last_source_;
  lock.unlock();

  if (SharedDescriptor file = Reopen()) return file;
  // This one is not held, since nobody else may be using its mount.
  if (SharedDescriptor file = last.path ? OpenFrom(last) : nullptr) return file;
  lock.lock();
  failed_reopens_.TryTake(MonotonicNs());
  return nullptr;
}

SharedDescriptor FileContent::ReleaseFinishedMount() {
  const std::lock_guard lock(mutex_);
  if (!held_mount_ || !held_mount_->expired()) return nullptr;
  held_mount_.reset();
  SharedDescriptor file = slot_.Take();
  if (file) released_ = file;
  return file;
}

FileContent::Copy FileContent::copy() const {
  const std::lock_guard lock(mutex_);
  return copy_;
}

bool FileContent::MakeCopy() {
  auto bytes = std::make_shared<std::vector<uint8_t>>(size_);
  if (Read(0, *bytes) != size_) return false;
  Close();
  const std::lock_guard lock(mutex_);
  copy_ = std::move(bytes);
  return true;
}

void FileContent::DropCopy() {
  const std::lock_guard lock(mutex_);
  copy_ = nullptr;
}

}  // namespace everflame
