#include "userspace/targets/files/file_store.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "userspace/base/clock.h"
#include "userspace/base/lru.h"
#include "userspace/process/inode_key.h"

namespace everflame {
namespace {

constexpr size_t kSmallFileBytes = 256 << 10;
constexpr int64_t kFreshFileNs = 86'400 * kSecond;
// The samples in a file have been named by this long after its last process has ended.
constexpr int64_t kNamedWithinNs = 35 * kSecond;
constexpr size_t kMaxTwinsCompared = 4;
constexpr size_t kMaxSpareInodeKeys = 4096;

bool HasElfMagic(int fd) {
  std::array<uint8_t, SELFMAG> magic{};
  return ReadAt(fd, 0, magic) == SELFMAG && std::memcmp(magic.data(), ELFMAG, SELFMAG) == 0;
}

bool HasBytes(int fd, std::span<const uint8_t> expected) {
  std::vector<uint8_t> chunk(std::min<size_t>(expected.size(), 64 << 10));
  for (size_t done = 0; done < expected.size(); done += chunk.size()) {
    chunk.resize(std::min(chunk.size(), expected.size() - done));
    if (ReadAt(fd, done, chunk) != chunk.size() ||
        std::memcmp(chunk.data(), &expected[done], chunk.size()) != 0) {
      return false;
    }
  }
  return true;
}

// What was written lately may be written again, and what is not a namespace's root may be
// unmounted.
bool MayVanishSoon(const FileStatus& status, const ProcessRoot* root) {
  return UnixNs() - status.changed_unix_ns < kFreshFileNs || root == nullptr ||
         status.mount != root->mount() || !root->jail().empty();
}

}  // namespace

absl::StatusOr<std::shared_ptr<StoredFile>> FileStore::Open(
    const LocatedFile& file, const Mapping* mapping,
    const std::shared_ptr<const FileSource>& source) {
  ASSIGN_OR_RETURN(std::string key, InodeKeyOf(file, mapping));
  const auto known = by_inode_.find(key);
  std::shared_ptr<StoredFile> stored = known == by_inode_.end() ? nullptr : known->second.lock();
  if (!stored || !stored->content->Admit(file.status.device)) {
    ASSIGN_OR_RETURN(stored, Add(file, *source));
    if (by_inode_.size() >= files_.size() + kMaxSpareInodeKeys) {
      absl::erase_if(by_inode_, [](const auto& item) {
        const std::shared_ptr<StoredFile> listed = item.second.lock();
        return !listed || listed->has_twins;  // Comparing finds those again.
      });
    }
    by_inode_[std::move(key)] = stored;
  } else if (stored->content->NeedsDescriptor()) {
    ASSIGN_OR_RETURN(Descriptor readable, ReopenRegularFile(file.path_only));
    stored->content->Hold(std::make_shared<const Descriptor>(std::move(readable)), source->mount);
  }
  stored->content->AddSource(source);
  stored->last_used_ns = MonotonicNs();
  return stored;
}

absl::StatusOr<std::shared_ptr<StoredFile>> FileStore::Add(const LocatedFile& file,
                                                           const FileSource& source) {
  ASSIGN_OR_RETURN(Descriptor readable, ReopenRegularFile(file.path_only));
  errno = 0;
  if (!HasElfMagic(readable.get())) {
    return errno != 0 ? Failure("cannot read the file") : InvalidInput("not an ELF file");
  }
  const uint64_t size = file.status.size;
  const size_t fingerprint = FingerprintOf(readable.get(), size);
  size_t alike = 0;
  size_t compared = 0;
  for (const std::shared_ptr<StoredFile>& other : files_) {
    if (other->content->fingerprint() != fingerprint || other->content->size() != size) continue;
    ++alike;
    if (!other->is_all_from_copy || ++compared > kMaxTwinsCompared) continue;
    if (!HasBytes(readable.get(), *other->content->copy())) continue;
    other->has_twins = true;
    return other;
  }

  auto stored = std::make_shared<StoredFile>();
  stored->owner = source.root ? source.root->mount() : 0;
  if (!IsFairShare(stored->owner)) return absl::OutOfRangeError("too many files");
  stored->content = std::make_shared<FileContent>(file.status, fingerprint, descriptors_);
  stored->content->Hold(std::make_shared<const Descriptor>(std::move(readable)), source.mount);
  const bool needs_copy = alike != 0 || MayVanishSoon(file.status, source.root.get());
  if (needs_copy || size <= kSmallFileBytes) {
    stored->is_all_from_copy = MakeCopy(*stored, /*may_evict=*/needs_copy);
  }
  const auto elf = ElfFile::Open(stored->content);
  if (!elf.ok() || stored->content->has_failed()) {
    copied_bytes_ -= stored->copied_bytes;
    return stored->content->has_failed() ? Failure("the file is changing") : elf.status();
  }
  stored->elf = *elf;
  return files_.emplace_back(std::move(stored));
}

// Whoever has three times as many places as are left gets no more, so some are left for the next.
// A container can make many roots with chroot, so its mount stands for it.
bool FileStore::IsFairShare(uint64_t owner) const {
  const size_t left = limits_.files - files_.size();
  if (files_.size() < 3 * left) return true;
  return static_cast<size_t>(std::ranges::count(files_, owner, &StoredFile::owner)) < 3 * left;
}

bool FileStore::MakeCopy(StoredFile& file, bool may_evict) {
  const uint64_t size = file.content->size();
  if (size > limits_.copied_bytes / 2) return false;
  if (may_evict && copied_bytes_ + size > limits_.copied_bytes) EvictCopies(size);
  if (copied_bytes_ + size > limits_.copied_bytes || !file.content->MakeCopy()) return false;
  file.copied_bytes = size;
  copied_bytes_ += size;
  return true;
}

// A copy can go if the file can still be opened, or if nothing in it waits for a name.
void FileStore::EvictCopies(size_t wanted_bytes) {
  const int64_t named_until_ns = MonotonicNs() - kNamedWithinNs;
  std::vector<StoredFile*> spare;
  size_t spare_bytes = 0;
  for (const std::shared_ptr<StoredFile>& file : files_) {
    if (file->copied_bytes == 0 || file->has_twins) continue;
    if (file->last_used_ns >= named_until_ns && !file->content->HasSource()) continue;
    spare.push_back(file.get());
    spare_bytes += file->copied_bytes;
  }
  if (copied_bytes_ - spare_bytes + wanted_bytes > limits_.copied_bytes) return;
  for (StoredFile** oldest : LeastRecentlyUsed(spare, &StoredFile::last_used_ns)) {
    StoredFile* file = *oldest;
    if (copied_bytes_ + wanted_bytes <= limits_.copied_bytes) return;
    if (!file->content->Reopen() && file->last_used_ns >= named_until_ns) continue;
    file->content->DropCopy();
    file->is_all_from_copy = false;
    copied_bytes_ -= std::exchange(file->copied_bytes, 0);
  }
}

MountUse FileStore::UseMount(uint64_t mount) {
  std::weak_ptr<const void>& known = mounts_[mount];
  MountUse use = known.lock();
  if (use) return use;
  use = MountUse(has_finished_mount_.get(),
                 [has_finished = has_finished_mount_](const void*) { *has_finished = true; });
  known = use;
  return use;
}

void FileStore::ReleaseFinishedMounts() {
  if (!has_finished_mount_->exchange(false)) return;
  for (const std::shared_ptr<StoredFile>& file : files_) {
    SharedDescriptor last = file->content->ReleaseFinishedMount();
    if (!last || file->content->Reopen()) continue;
    file->last_used_ns = MonotonicNs();
    if (file->copied_bytes != 0 || MakeCopy(*file, /*may_evict=*/true)) continue;
    if (parked_.size() < descriptors_->limit() / 2) parked_[file->content.get()] = std::move(last);
  }
}

std::vector<SharedDescriptor> FileStore::TakeParked() {
  std::vector<SharedDescriptor> parked;
  for (auto& [content, file] : std::exchange(parked_, {})) parked.push_back(std::move(file));
  return parked;
}

void FileStore::RecoverFailed() {
  for (const std::shared_ptr<StoredFile>& file : files_) {
    if (file->content->has_failed() && file->content->Recover() && file->table) {
      file->table->ReleaseMemory();
    }
  }
}

void FileStore::Trim(int64_t now_ns) {
  std::erase_if(files_, [&](const std::shared_ptr<StoredFile>& file) {
    if (file->content->HasSource()) file->last_used_ns = now_ns;
    if (file.use_count() > 1) return false;
    file->content->Close();  // The symbolizer may hold on to it for a while.
    copied_bytes_ -= file->copied_bytes;
    return true;
  });
  const auto is_gone = [](const auto& item) { return item.second.expired(); };
  absl::erase_if(by_inode_, is_gone);
  absl::erase_if(mounts_, is_gone);
}

}  // namespace everflame
