#include "userspace/targets/files/binary_cache.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/auxv.h>

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/base/lru.h"
#include "userspace/base/text.h"
#include "userspace/binary/elf/debug_files.h"

namespace everflame {
namespace {

// Reading a file's symbols again for each run of a probe or a cron job would cost more than all
// else.
constexpr int64_t kKeepUnusedNs = 70 * kSecond;
constexpr size_t kMaxUnusedBinaries = 64;
constexpr size_t kMaxSearches = 2048;
constexpr size_t kMaxCopiedBytes = 32 << 20;
// A program that has ended by then may have libraries that we have yet to open.
constexpr int64_t kKeepJailNs = 250 * kMillisecond;
// The end of an exit is sampled too, and its stack needs names.
constexpr int64_t kExitTakesNs = 20 * kMillisecond;

// Every 64-bit process has the same image, so ours will do.
std::shared_ptr<Binary> LoadVdso() {
  auto binary = std::make_shared<Binary>();
  std::shared_ptr<const ElfFile> elf;
  if (const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR))) {
    const size_t size = header->e_shoff + size_t{header->e_shnum} * header->e_shentsize;
    elf = ElfFile::FromBytes({reinterpret_cast<const uint8_t*>(header), size}).value_or(nullptr);
  }
  if (elf) binary->table = std::make_shared<UnwindTable>(elf);
  binary->file = std::make_shared<FileCode>("[vdso]", std::move(elf), nullptr);
  return binary;
}

// Times in the future come from another machine's clock, and tell nothing.
bool MayHaveChangedSince(const LocatedFile& file, int64_t unix_ns) {
  const auto is_later = [&](int64_t time_ns) { return time_ns > unix_ns && time_ns <= UnixNs(); };
  // `cp -p` sets the time of modification back. It cannot write to a program that runs, though.
  return is_later(file.status.modified_unix_ns) ||
         (is_later(file.status.changed_unix_ns) && !file.is_mapped_now && !file.status.is_deleted);
}

}  // namespace

BinaryCache::BinaryCache(size_t max_descriptors, size_t max_rule_bytes, size_t max_files)
    : max_rule_bytes_(max_rule_bytes),
      descriptors_(std::make_shared<DescriptorCache>(max_descriptors)),
      store_({.files = max_files, .copied_bytes = std::min(max_rule_bytes / 2, kMaxCopiedBytes)},
             descriptors_),
      vdso_(LoadVdso()),
      own_root_(OpenRoot(getpid()).value_or(Root())) {}

absl::StatusOr<BinaryCache::Root> BinaryCache::OpenRoot(pid_t thread) {
  const auto open = [&]() -> absl::StatusOr<Descriptor> {
    Descriptor directory = OpenPath(fmt::format("/proc/{}/root", thread), O_PATH | O_DIRECTORY);
    if (!directory) return ErrnoFailure("cannot open the root of thread {}", thread);
    return directory;
  };
  ASSIGN_OR_RETURN(Descriptor directory, descriptors_->Opening(open));
  const std::optional<FileStatus> status = StatusOf(directory.get());
  if (!status) return ErrnoFailure("cannot inspect the root of thread {}", thread);

  std::weak_ptr<ProcessRoot>& known = roots_[{status->mount, status->device, status->inode}];
  std::shared_ptr<ProcessRoot> root = known.lock();
  // The numbers of a mount that is gone are soon another's.
  if (!root || !root->HasMembers()) {
    known = root = std::make_shared<ProcessRoot>(directory, *status, descriptors_);
  }
  auto member = std::make_shared<ProcessRoot::Member>(root, thread, store_.UseMount(status->mount));
  root->Keep(std::make_shared<const Descriptor>(std::move(directory)), MonotonicNs() + kKeepJailNs);
  if (!root->jail().empty() && std::ranges::count(young_jails_, root) == 0) {
    young_jails_.push_back(root);
  }
  return Root{std::move(root), std::move(member)};
}

SharedPath BinaryCache::Intern(const std::string& path) {
  if (const auto found = paths_.find(path); found != paths_.end()) return found->second;
  if (paths_.size() > 2 * paths_when_pruned_ + 256) {
    absl::erase_if(paths_, [](const auto& item) { return item.second.use_count() == 1; });
    paths_when_pruned_ = paths_.size();
  }
  auto shared = std::make_shared<const std::string>(path);
  return paths_[*shared] = shared;
}

std::shared_ptr<Binary> BinaryCache::Unreadable(const std::string& path) {
  std::weak_ptr<Binary>& known = unreadable_[path];
  std::shared_ptr<Binary> binary = known.lock();
  if (binary) return binary;
  known = binary = std::make_shared<Binary>();
  binary->file = std::make_shared<FileCode>(path, nullptr, nullptr);
  return binary;
}

BinaryCache::Opened BinaryCache::Open(const Mapper& mapper, const Mapping& mapping) {
  // The vDSO of a 32-bit process is another image.
  if (mapping.is_vdso()) return {mapping.start >> 32 != 0 ? vdso_ : Unreadable(mapping.path)};
  const auto open = [&] { return descriptors_->Opening([&] { return TryOpen(mapper, mapping); }); };
  absl::StatusOr<Opened> opened = open();
  if (absl::IsOutOfRange(opened.status())) {
    DropUnused(0, MonotonicNs());
    opened = open();
  }
  if (opened.ok()) return *std::move(opened);
  if (absl::IsInvalidArgument(opened.status())) return {Unreadable(mapping.path)};

  if (!absl::IsOutOfRange(opened.status())) {
    ++unreadable_files_;
  } else if (files_over_limit_++ == 0) {
    spdlog::warn("{} has no names for now: the targets map too many different files",
                 ToPrintable(mapping.path));
  }
  return {.binary = Unreadable(mapping.path), .is_worth_retrying = true};
}

absl::StatusOr<BinaryCache::Opened> BinaryCache::TryOpen(const Mapper& mapper,
                                                         const Mapping& mapping) {
  const RootDirectory* root = mapper.root ? &mapper.root->directory() : nullptr;
  ASSIGN_OR_RETURN(const LocatedFile file, LocateMappedFile(mapper.thread, mapping, root));
  if (MayHaveChangedSince(file, mapper.unix_ns)) return Failure("it was written after the sample");
  const auto source =
      std::make_shared<const FileSource>(FileSource{.root = mapper.root,
                                                    .path = Intern(mapping.path),
                                                    .mount = store_.UseMount(file.status.mount),
                                                    .device = file.status.device,
                                                    .start = mapping.start,
                                                    .end = mapping.end,
                                                    .thread = mapper.thread});
  ASSIGN_OR_RETURN(const std::shared_ptr<StoredFile> stored, store_.Open(file, &mapping, source));

  const std::tuple key(mapper.root.get(), stored.get(), source->path.get());
  auto search = searches_.find(key);
  if (search == searches_.end()) {
    ASSIGN_OR_RETURN(DebugCandidates candidates, debug_finder_.Find(*stored->elf, file, *source));
    std::shared_ptr<Binary> binary = BinaryFor(stored, candidates, *source);
    if (searches_.size() >= kMaxSearches) searches_.clear();
    Search found{mapper.root, source->path, std::move(binary), std::move(candidates)};
    search = searches_.emplace(key, std::move(found)).first;
  }
  Opened opened{.binary = search->second.binary,
                .sources = {source},
                .changed_unix_ns = file.status.changed_unix_ns,
                .is_on_overlay = file.is_on_overlay()};
  opened.binary->last_used_ns = MonotonicNs();
  for (const DebugCandidates::Found& found : search->second.candidates.files) {
    const auto debug_source = std::make_shared<FileSource>(found.source);
    debug_source->mount = store_.UseMount(found.mount);
    found.file->content->AddSource(debug_source);
    opened.sources.push_back(debug_source);
  }
  return opened;
}

std::shared_ptr<Binary> BinaryCache::BinaryFor(const std::shared_ptr<StoredFile>& file,
                                               const DebugCandidates& candidates,
                                               const FileSource& source) {
  std::vector<std::shared_ptr<StoredFile>> stored = {file};
  for (const DebugCandidates::Found& found : candidates.files) stored.push_back(found.file);
  NameSources sources;
  std::shared_ptr<const RootDirectory> root;
  for (const std::shared_ptr<StoredFile>& each : stored) {
    sources.push_back(each.get());
    // Which .dwo files are needed is known only later, so the whole root is a source of names.
    if (source.root && HasSplitDwarf(*each->elf)) root = {source.root, &source.root->directory()};
  }
  sources.push_back(root.get());
  const std::string& path = *source.path;
  std::shared_ptr<Binary>& binary = binaries_[{sources, path}];
  if (binary) return binary;

  if (!file->table) file->table = std::make_shared<UnwindTable>(file->elf);
  binary = std::make_shared<Binary>(Binary{.table = file->table, .stored = std::move(stored)});
  // A frame without a symbol is called after the file, so only the directory may differ.
  std::weak_ptr<const FileCode>& first =
      by_name_[{sources, root ? path : std::string(BaseName(path))}];
  if (std::shared_ptr<const FileCode> same_file = first.lock()) {
    binary->file = std::make_shared<FileCode>(path, std::move(same_file));
  } else {
    first = binary->file =
        std::make_shared<FileCode>(path, WithDebugCandidates(*file->elf, candidates), root);
  }
  return binary;
}

void BinaryCache::EndDrain() {
  const int64_t now_ns = MonotonicNs();
  closed_jails_ +=
      std::erase_if(young_jails_, [&](const auto& root) { return root->CloseJailIfDue(now_ns); });
  const bool had_parked = store_.has_parked();
  store_.ReleaseFinishedMounts();
  if (!had_parked && store_.has_parked()) parked_at_ns_ = now_ns;
  if (recoveries_.TryTake(now_ns)) store_.RecoverFailed();
}

bool BinaryCache::WantsBatchEnd() const {
  if (!store_.has_parked()) return false;
  const int64_t now_ns = MonotonicNs();
  return now_ns >= parked_at_ns_ + kExitTakesNs && early_ends_.HasToken(now_ns);
}

std::vector<SharedDescriptor> BinaryCache::Trim(int64_t now_ns) {
  if (WantsBatchEnd()) early_ends_.Take(now_ns);
  store_.ReleaseFinishedMounts();
  DropUnused(kMaxUnusedBinaries, now_ns - kKeepUnusedNs);
  const auto is_gone = [](const auto& item) { return item.second.expired(); };
  absl::erase_if(roots_, is_gone);
  absl::erase_if(unreadable_, is_gone);
  LimitRules();
  return store_.TakeParked();
}

void BinaryCache::DropUnused(size_t keep, int64_t unused_since_ns) {
  searches_.clear();
  debug_finder_.Forget();
  const auto is_unused = [](const std::shared_ptr<Binary>& binary) {
    return binary.use_count() == 1 && binary->file.use_count() == 1;
  };
  const int64_t now_ns = MonotonicNs();
  std::vector<const Binary*> unused;
  for (const auto& [key, binary] : binaries_) {
    if (is_unused(binary)) unused.push_back(binary.get());
    if (binary.use_count() > 1) binary->last_used_ns = now_ns;
  }
  if (unused.size() > keep) {
    const Binary* last_to_go =
        *LeastRecentlyUsed(unused, &Binary::last_used_ns)[unused.size() - keep - 1];
    unused_since_ns = std::max(unused_since_ns, last_to_go->last_used_ns);
  }
  absl::erase_if(binaries_, [&](const auto& item) {
    return is_unused(item.second) && item.second->last_used_ns <= unused_since_ns;
  });
  absl::erase_if(by_name_, [](const auto& item) { return item.second.expired(); });
  store_.Trim(now_ns);
}

void BinaryCache::ReleaseMemory() {
  DropUnused(0, INT64_MAX);
  for (const std::shared_ptr<StoredFile>& file : store_.files()) {
    if (file->table) file->table->ReleaseMemory();
  }
}

void BinaryCache::LimitRules() {
  std::vector<UnwindTable*> tables;
  size_t rule_bytes = 0;
  for (const std::shared_ptr<StoredFile>& file : store_.files()) {
    if (!file->table) continue;
    tables.push_back(file->table.get());
    rule_bytes += file->table->MemoryBytes();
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
