#include "userspace/runtime/jit/followed_file.h"

#include <algorithm>
#include <array>
#include <utility>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

constexpr size_t kMaxFollowedLineBytes = 16 << 10;
constexpr uint64_t kProbeBytes = 4096;
constexpr uint64_t kProbes = 16;
// Two writes within one tick of the kernel's clock get the same modification time.
constexpr int64_t kFileClockTickNs = 20 * kMillisecond;

std::string_view ReadText(int fd, uint64_t offset, std::span<char> buffer) {
  return {buffer.data(),
          ReadAt(fd, offset, {reinterpret_cast<uint8_t*>(buffer.data()), buffer.size()})};
}

}  // namespace

FollowedFile::FollowedFile(std::shared_ptr<const RootDirectory> root, std::string path,
                           int64_t not_before_unix_ns, std::shared_ptr<DescriptorCache> descriptors)
    : root_(std::move(root)),
      path_(std::move(path)),
      not_before_unix_ns_(not_before_unix_ns),
      kept_(std::move(descriptors), DescriptorCache::Worth::kLow) {}

void FollowedFile::StopKeepingOpen() {
  keeps_open_ = false;
  kept_.Take();
}

std::optional<FollowedFile::Version> FollowedFile::Reopen() {
  if (root_ == nullptr) return std::nullopt;
  auto file = kept_.cache().Opening([this] { return root_->OpenRegularFile(path_); });
  file_ = file.ok() ? std::make_shared<const Descriptor>(*std::move(file)) : kept_.Get();
  if (file_ && keeps_open_) kept_.Set(file_);
  const std::optional<FileStatus> status = file_ ? StatusOf(file_->get()) : std::nullopt;
  if (!status) return std::nullopt;
  return Version{status->device, status->inode, status->size, status->modified_unix_ns};
}

// Covers all of a short prefix, and evenly spread blocks of a long one, its first and last
// included.
size_t FollowedFile::Fingerprint(uint64_t length) const {
  const uint64_t probes = std::min(kProbes, (length + kProbeBytes - 1) / kProbeBytes);
  const uint64_t bytes = std::min(length, kProbeBytes);
  std::array<char, kProbeBytes> buffer;
  size_t fingerprint = 0;
  for (uint64_t i = 0; i < probes; ++i) {
    const uint64_t offset = i == 0 ? 0 : (length - bytes) * i / (probes - 1);
    const std::string_view block = ReadText(file_->get(), offset, std::span(buffer).first(bytes));
    fingerprint = fingerprint * 31 + std::hash<std::string_view>()(block);
  }
  return fingerprint;
}

bool FollowedFile::WasRewritten(const Version& current) {
  const bool was_modified = std::exchange(modified_without_growth_, false);
  if (current.device != seen_.device || current.inode != seen_.inode) return true;
  if (current.size < seen_.size || Fingerprint(offset_) != fingerprint_) return true;
  if (current.size > seen_.size || offset_ <= kProbes * kProbeBytes) return false;
  // The change may lie between the probes. But an append also sets the time before the size, so
  // the decision waits for the next look.
  modified_without_growth_ = !was_modified && current != seen_;
  return was_modified;
}

FollowedFile::Change FollowedFile::Check() {
  const int64_t now = UnixNs();
  const std::optional<Version> current = Reopen();
  if (!current || current->modified_unix_ns + kFileClockTickNs < not_before_unix_ns_) {
    seen_.size = offset_;
    file_ = nullptr;
    return Change::kNone;
  }
  const bool rewritten = (*current != seen_ || may_have_changed_) && WasRewritten(*current);
  seen_ = *current;
  may_have_changed_ = modified_without_growth_ || now - seen_.modified_unix_ns < kFileClockTickNs;
  if (!rewritten && has_unread_bytes()) return Change::kAppended;
  if (!rewritten) {
    file_ = nullptr;
    return Change::kNone;
  }
  offset_ = 0;
  fingerprint_ = Fingerprint(0);
  cut_line_.clear();
  skipping_line_ = false;
  return Change::kRewritten;
}

void FollowedFile::ReadLines(uint64_t max_bytes,
                             const std::function<void(std::string_view)>& visit) {
  const uint64_t end = offset_ + std::min(max_bytes, seen_.size - offset_);
  // Taken first, so that a rewrite during the reading shows at the next look.
  fingerprint_ = Fingerprint(end);
  std::array<char, 32768> buffer;
  while (offset_ < end) {
    const size_t bytes = std::min<uint64_t>(buffer.size(), end - offset_);
    const std::string_view text = ReadText(file_->get(), offset_, std::span(buffer).first(bytes));
    if (text.empty()) break;
    offset_ += text.size();
    SplitLines(text, visit);
  }
  file_ = nullptr;
}

void FollowedFile::SplitLines(std::string_view text,
                              const std::function<void(std::string_view)>& visit) {
  while (!text.empty()) {
    const size_t newline = text.find('\n');
    const std::string_view piece = text.substr(0, newline);
    if (!skipping_line_ && cut_line_.size() + piece.size() > kMaxFollowedLineBytes) {
      skipping_line_ = true;
      ++overlong_lines_;
    }
    if (!skipping_line_) cut_line_ += piece;
    if (newline == std::string_view::npos) return;
    if (!skipping_line_) visit(cut_line_);
    cut_line_.clear();
    skipping_line_ = false;
    text.remove_prefix(newline + 1);
  }
}

}  // namespace everflame
