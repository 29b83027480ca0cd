#include "userspace/collector/binary_cache.h"

#include <absl/container/flat_hash_set.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/process/mapped_file.h"

namespace everflame {
namespace {

// Long enough to span the steps of a build, and no longer: an open file blocks an unmount.
constexpr int64_t kKeepUnusedNs = 2 * kSecond;
// Reading a file's symbols again for each run of a probe or a cron job would cost more than all
// else.
constexpr int64_t kKeepOnBusyMountNs = 70 * kSecond;
constexpr size_t kMaxKeptOnBusyMounts = 32;

bool IsUnused(const std::shared_ptr<Binary>& binary) {
  return binary.use_count() == 1 && binary->file.use_count() == 1;
}

std::shared_ptr<Binary> MakeBinary(std::string path, std::shared_ptr<const ElfFile> elf,
                                   BinaryCache::Root root) {
  auto binary = std::make_shared<Binary>();
  if (elf) {
    binary->table = std::make_unique<UnwindTable>(elf);
    struct statx status{};
    statx(elf->fd(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status);
    binary->mount = status.stx_mnt_id;
  }
  binary->file = std::make_shared<FileCode>(std::move(path), std::move(elf), std::move(root));
  return binary;
}

// Every 64-bit process has the same image, so ours will do.
std::shared_ptr<Binary> LoadVdso() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return MakeBinary("[vdso]", nullptr, nullptr);
  const size_t size = header->e_shoff + size_t{header->e_shnum} * header->e_shentsize;
  const auto elf = ElfFile::FromBytes({reinterpret_cast<const uint8_t*>(header), size});
  return MakeBinary("[vdso]", elf.value_or(nullptr), nullptr);
}

}  // namespace

BinaryCache::BinaryCache(size_t max_files, size_t max_rule_bytes)
    : max_files_(max_files), max_rule_bytes_(max_rule_bytes), vdso_(LoadVdso()) {}

BinaryCache::Root BinaryCache::OpenRoot(pid_t thread) {
  absl::StatusOr<RootDirectory> directory =
      RootDirectory::Open(fmt::format("/proc/{}/root", thread));
  struct statx status{};
  if (!directory.ok() || statx(directory->fd(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                               STATX_INO | STATX_MNT_ID, &status) != 0) {
    return nullptr;
  }
  const std::pair<uint64_t, uint64_t> key(status.stx_mnt_id, status.stx_ino);
  if (const auto found = roots_.find(key); found != roots_.end()) {
    if (Root root = found->second.lock()) return root;
  }
  const auto on_this_mount = std::ranges::count_if(
      roots_, [&](const auto& item) { return item.first.first == key.first; });
  if (!IsFairShare(on_this_mount, roots_.size())) {
    ++files_over_limit_;
    return nullptr;
  }
  auto root = std::make_shared<const RootDirectory>(*std::move(directory));
  roots_[key] = root;
  return root;
}

std::optional<BinaryCache::Identity> BinaryCache::Identify(const Place& place, int fd) {
  const std::optional<struct stat> status = StatusOf(fd);
  if (!status) return std::nullopt;
  const auto modified_ns =
      static_cast<uint64_t>(status->st_mtim.tv_sec) * kSecond + status->st_mtim.tv_nsec;
  return Identity(place, status->st_size, modified_ns);
}

std::shared_ptr<Binary> BinaryCache::FindUnchanged(const Place& place) const {
  const auto seen = last_seen_at_.find(place);
  if (seen == last_seen_at_.end()) return nullptr;
  const auto found = binaries_.find(seen->second);
  if (found == binaries_.end()) return nullptr;
  // While we hold the file open, its inode cannot become another file's.
  const bool unchanged = Identify(place, found->second->file->elf->fd()) == seen->second;
  return unchanged ? found->second : nullptr;
}

std::shared_ptr<Binary> BinaryCache::Unreadable(const std::string& path) {
  std::weak_ptr<Binary>& known = unreadable_[path];
  std::shared_ptr<Binary> binary = known.lock();
  if (!binary) known = binary = MakeBinary(path, nullptr, nullptr);
  return binary;
}

std::shared_ptr<Binary> BinaryCache::Open(pid_t thread, const Mapping& mapping, const Root& root) {
  // The vDSO of a 32-bit process is another image.
  if (mapping.is_vdso()) return mapping.start >> 32 != 0 ? vdso_ : Unreadable(mapping.path);
  const int64_t now_ns = MonotonicNs();
  const Place place(root.get(), mapping.device, mapping.inode);
  if (std::shared_ptr<Binary> binary = FindUnchanged(place)) {
    binary->last_used_ns = now_ns;
    return binary;
  }

  absl::StatusOr<Descriptor> file = OpenMappedFile(thread, mapping, root.get());
  const auto identity = file.ok() ? Identify(place, file->get()) : std::nullopt;
  if (!identity) {
    ++unreadable_files_;
    return Unreadable(mapping.path);
  }
  if (!binaries_.contains(*identity)) {
    const auto elf = ElfFile::Open(*std::move(file));
    if (!elf.ok()) return Unreadable(mapping.path);
    if (!HasRoomFor(root.get())) CloseUnused(now_ns);
    if (!HasRoomFor(root.get())) {
      ++files_over_limit_;
      return Unreadable(mapping.path);
    }
    binaries_.emplace(*identity, MakeBinary(mapping.path, *elf, root));
  }
  last_seen_at_[place] = *identity;
  binaries_[*identity]->last_used_ns = now_ns;
  return binaries_[*identity];
}

// Whoever has three times as many places as are left gets no more, so some are left for the next.
bool BinaryCache::IsFairShare(size_t own, size_t all) const {
  return all < max_files_ && own < 3 * (max_files_ - all);
}

bool BinaryCache::HasRoomFor(const RootDirectory* root) const {
  if (IsFairShare(binaries_.size(), binaries_.size())) return true;
  // A container can make many roots with chroot, so its mount stands for it.
  absl::flat_hash_map<const RootDirectory*, uint64_t> mounts;
  for (const auto& [key, known] : roots_) mounts[known.lock().get()] = key.first;
  mounts[nullptr] = 0;
  const uint64_t mount = mounts[root];
  const auto own = std::ranges::count_if(
      binaries_, [&](const auto& item) { return mounts[item.second->file->root.get()] == mount; });
  return IsFairShare(own, binaries_.size());
}

void BinaryCache::ReleaseMemory() {
  CloseUnused(INT64_MAX);
  for (const auto& [identity, binary] : binaries_) binary->table->ReleaseMemory();
}

void BinaryCache::CloseUnused(int64_t unused_since_ns) {
  absl::erase_if(binaries_, [&](const auto& item) {
    return IsUnused(item.second) && item.second->last_used_ns <= unused_since_ns;
  });
}

// A mount that holds a mapped file cannot be unmounted anyway, so its other files may stay open.
std::vector<std::shared_ptr<Binary>> BinaryCache::WorthKeeping(int64_t now_ns) const {
  const auto mount_of = [](const Binary& binary) {
    return std::pair(binary.file->root.get(), binary.mount);
  };
  absl::flat_hash_set<std::pair<const RootDirectory*, uint64_t>> busy;
  for (const auto& [identity, binary] : binaries_) {
    if (binary.use_count() > 1 && binary->mount != 0) busy.insert(mount_of(*binary));
  }
  std::vector<std::shared_ptr<Binary>> kept;
  for (const auto& [identity, binary] : binaries_) {
    if (IsUnused(binary) && now_ns - binary->last_used_ns < kKeepOnBusyMountNs &&
        busy.contains(mount_of(*binary))) {
      kept.push_back(binary);
    }
  }
  std::ranges::sort(kept, std::greater(), &Binary::last_used_ns);
  kept.resize(std::min(kept.size(), kMaxKeptOnBusyMounts));
  return kept;
}

void BinaryCache::Trim(int64_t now_ns) {
  const std::vector<std::shared_ptr<Binary>> held_meanwhile = WorthKeeping(now_ns);
  CloseUnused(now_ns - kKeepUnusedNs);
  const auto is_gone = [](const auto& item) { return item.second.expired(); };
  absl::erase_if(roots_, is_gone);
  absl::erase_if(unreadable_, is_gone);
  last_seen_at_.clear();

  std::vector<UnwindTable*> tables;
  size_t rule_bytes = 0;
  for (const auto& [identity, binary] : binaries_) {
    tables.push_back(binary->table.get());
    rule_bytes += binary->table->MemoryBytes();
  }
  if (rule_bytes <= max_rule_bytes_) return;
  std::ranges::sort(tables, std::greater(), &UnwindTable::MemoryBytes);
  for (UnwindTable* table : tables) {
    if (rule_bytes <= max_rule_bytes_ / 2) break;
    rule_bytes -= table->MemoryBytes();
    table->ReleaseMemory();
  }
}

}  // namespace everflame
