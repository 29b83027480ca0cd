#include "userspace/history/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

constexpr const char* kVersionFile = "everflame-history.version";
constexpr const char* kUnfinishedSuffix = ".tmp";
constexpr const char* kDamagedSuffix = ".damaged";
constexpr size_t kMaxBlockFileBytes = 32 << 20;

bool RemoveSuffix(std::string_view& name, std::string_view suffix) {
  if (!name.ends_with(suffix)) return false;
  name.remove_suffix(suffix.size());
  return true;
}

// Otherwise a query could count a window twice. Only files copied in from elsewhere do this.
void SetAsideOverlaps(HistoryDirectory::Listing& listing) {
  Blocks nested;
  std::vector<std::pair<uint64_t, uint64_t>> enclosing;
  for (Block& block : listing.blocks) {
    while (!enclosing.empty() && enclosing.back().second < block.first) enclosing.pop_back();
    const std::pair windows(block.first, block.last);
    if (enclosing.empty() ||
        (block.last <= enclosing.back().second && windows != enclosing.back())) {
      enclosing.push_back(windows);
      nested.push_back(std::move(block));
    } else {
      block.file = block.file->SetAside();
      listing.set_aside.push_back(std::move(block));
      ++listing.newly_damaged;
    }
  }
  listing.blocks = std::move(nested);
}

}  // namespace

BlockFile::~BlockFile() {
  if (discarded_) unlinkat(directory_->get(), name_.c_str(), 0);
}

absl::StatusOr<std::string> BlockFile::Read() const {
  const Descriptor file(
      openat(directory_->get(), name_.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
    return ErrnoFailure("cannot open {}", name_);
  }
  absl::StatusOr<std::string> content =
      file ? ReadAll(file.get(), kMaxBlockFileBytes) : ErrnoFailure("cannot open it");
  if (!content.ok()) return absl::DataLossError(content.status().message());
  return content;
}

bool BlockFile::Exists() const {
  return faccessat(directory_->get(), name_.c_str(), F_OK, 0) == 0 || errno != ENOENT;
}

std::shared_ptr<BlockFile> BlockFile::SetAside() const {
  const std::string name = name_ + kDamagedSuffix;
  const bool renamed =
      renameat(directory_->get(), name_.c_str(), directory_->get(), name.c_str()) == 0;
  return std::make_shared<BlockFile>(directory_, renamed ? name : name_);
}

HistoryDirectory::HistoryDirectory(const std::string& path, Descriptor directory)
    : path_(path),
      shown_(ToPrintable(path)),
      directory_(std::make_shared<Descriptor>(std::move(directory))) {}

absl::StatusOr<HistoryDirectory> HistoryDirectory::Open(const std::string& path) {
  const std::string shown = ToPrintable(path);
  std::error_code ignored;  // mkdir reports it.
  const std::string trimmed = path.substr(0, path.find_last_not_of('/') + 1);
  std::filesystem::create_directories(std::filesystem::path(trimmed).parent_path(), ignored);
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    return ErrnoFailure("cannot create {}", shown);
  }
  Descriptor descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!descriptor) return ErrnoFailure("cannot open the directory {}", shown);
  if (flock(descriptor.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return ErrnoFailure("cannot lock {}", shown);
    return Failure("another agent is using {}; stop it, or choose another directory", shown);
  }
  if (faccessat(descriptor.get(), ".", W_OK, AT_EACCESS) != 0) {
    return ErrnoFailure("cannot write to {}", shown);
  }
  HistoryDirectory directory(path, std::move(descriptor));
  RETURN_IF_ERROR(directory.ReadVersion());
  directory.WriteVersion().IgnoreError();  // Write() tries again, and reports it.
  return directory;
}

absl::Status HistoryDirectory::ReadVersion() {
  const BlockFile file(directory_, kVersionFile);
  if (!file.Exists()) return absl::OkStatus();
  const absl::StatusOr<std::string> text = file.Read();
  if (!text.ok()) return Failure("{}/{}: {}", shown_, kVersionFile, Message(text.status()));
  std::string_view lines = *text;
  const uint64_t version = ParseInteger<uint64_t>(Trim(TakeUntil(lines, '\n'))).value_or(0);
  if (version > kFormatVersion) {
    return Failure(
        "{} holds history in format {}, and this release knows only format {}; upgrade Everflame, "
        "or choose another directory",
        shown_, version, kFormatVersion);
  }
  has_version_ = version == kFormatVersion;
  version_was_damaged_ = !has_version_;
  if (version_was_damaged_) file.SetAside();
  return absl::OkStatus();
}

absl::Status HistoryDirectory::WriteVersion() {
  if (has_version_) return absl::OkStatus();
  RETURN_IF_ERROR(WriteDurably(kVersionFile, fmt::format("{}\n", kFormatVersion)));
  has_version_ = true;
  return absl::OkStatus();
}

absl::StatusOr<HistoryDirectory::Listing> HistoryDirectory::Recover() {
  const auto close_stream = [](DIR* stream) { closedir(stream); };
  const int fd = openat(directory_->get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const std::unique_ptr<DIR, decltype(close_stream)> stream(fd < 0 ? nullptr : fdopendir(fd),
                                                            close_stream);
  if (!stream) return ErrnoFailure("cannot list {}", shown_);
  Listing listing{.newly_damaged = version_was_damaged_ ? 1U : 0U};
  while (const dirent* entry = readdir(stream.get())) AddToListing(entry->d_name, listing);
  std::sort(listing.blocks.begin(), listing.blocks.end(), ListedBefore);
  std::sort(listing.set_aside.begin(), listing.set_aside.end(), ListedBefore);
  SetAsideOverlaps(listing);
  return listing;
}

void HistoryDirectory::AddToListing(const std::string& name, Listing& listing) const {
  std::string_view stem = name;
  const bool unfinished = RemoveSuffix(stem, kUnfinishedSuffix);
  const bool damaged = !unfinished && RemoveSuffix(stem, kDamagedSuffix);
  std::optional<Block> block = Block::FromFileName(stem);
  struct stat status{};
  if (!block || fstatat(directory_->get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode)) {
    return;
  }
  block->file = std::make_shared<BlockFile>(directory_, name);
  block->bytes = DiskBytes(status.st_size);
  if (unfinished) return block->file->Discard();
  (damaged ? listing.set_aside : listing.blocks).push_back(*std::move(block));
}

absl::StatusOr<bool> HistoryDirectory::Restore() {
  struct stat held{};
  struct stat named{};
  if (fstat(directory_->get(), &held) != 0 || stat(path_.c_str(), &named) != 0 ||
      held.st_dev != named.st_dev || held.st_ino != named.st_ino) {
    ASSIGN_OR_RETURN(*this, Open(path_));
    return true;
  }
  if (!has_version_ || BlockFile(directory_, kVersionFile).Exists()) return false;
  has_version_ = false;
  return true;
}

absl::StatusOr<std::shared_ptr<BlockFile>> HistoryDirectory::Write(const std::string& name,
                                                                   std::string_view content) {
  RETURN_IF_ERROR(WriteVersion());
  RETURN_IF_ERROR(WriteDurably(name, content));
  return std::make_shared<BlockFile>(directory_, name);
}

absl::Status HistoryDirectory::WriteDurably(const std::string& name,
                                            std::string_view content) const {
  const int directory = directory_->get();
  const std::string unfinished = name + kUnfinishedSuffix;
  unlinkat(directory, unfinished.c_str(), 0);
  const Descriptor file(
      openat(directory, unfinished.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return ErrnoFailure("cannot create a file in {}", shown_);
  absl::Status status = WriteAll(file.get(), content);
  if (status.ok() && (fsync(file.get()) != 0 ||
                      renameat(directory, unfinished.c_str(), directory, name.c_str()) != 0 ||
                      fsync(directory) != 0)) {
    status = ErrnoFailure("cannot finish a file");
  }
  if (status.ok()) return status;
  unlinkat(directory, unfinished.c_str(), 0);
  return Failure("{}: {}", shown_, Message(status));
}

int64_t HistoryDirectory::DiskBytes(int64_t size) {
  constexpr int64_t kBlockBytes = 4096;
  return (size + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

}  // namespace everflame
