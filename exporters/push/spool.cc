#include "exporters/push/spool.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "exporters/push/queue.pb.h"
#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/gzip.h"

namespace everflame {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRequestSuffix = ".request";
constexpr const char* kSendingFile = "sending";
constexpr std::chrono::hours kLongestWait{1};  // Longer than any store takes a request for.
constexpr size_t kMaxRequestFileBytes = size_t{16} << 20;

std::vector<fs::path> FilesIn(const fs::path& directory) {
  std::vector<fs::path> paths;
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(directory, error))) return paths;
  for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

// A temporary file is a request that a crash kept from being written.
bool IsRequestFile(const fs::path& path) {
  return RE2::FullMatch(path.filename().native(), R"(\d{12,18}\.request(\.tmp)?)");
}

std::optional<queue::Request> ReadRequest(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(fs::symlink_status(path, ignored))) return std::nullopt;
  const absl::StatusOr<std::string> file = ReadFile(path, kMaxRequestFileBytes);
  const auto plain = file.ok() ? Gunzip(*file, kMaxRequestFileBytes) : file;
  queue::Request request;
  if (!plain.ok() || !request.ParseFromString(*plain) || request.parts().empty()) {
    return std::nullopt;
  }
  return request;
}

}  // namespace

void Spool::Restore(const Protocol& protocol, Outbox& outbox, int64_t now_ns) {
  // The files are read twice, so that no more is in memory than the outbox has room for.
  std::vector<std::pair<int64_t, uint64_t>> by_age;
  for (const fs::path& path : FilesIn(directory_)) {
    if (!IsRequestFile(path) && path.filename() != kSendingFile) continue;  // Somebody else's.
    if (path.extension() == kRequestSuffix) {
      const auto number = ParseInteger<int64_t>(path.stem().native());
      const auto request = number && path == PathOf(*number) ? ReadRequest(path) : std::nullopt;
      if (number && request) {
        by_age.emplace_back(request->expires_unix_ns(), *number);
        continue;
      }
    }
    ++(path.filename() == kSendingFile ? counts_.unconfirmed : counts_.damaged);
    unlink(path.c_str());
  }
  std::ranges::sort(by_age);
  const int64_t now_unix_ns = UnixNs();
  for (const auto& [expires_unix_ns, number] : by_age) {
    written_.insert(number);
    const std::optional<queue::Request> request = ReadRequest(PathOf(number));
    if (!request) {
      ++counts_.damaged;
      continue;
    }
    const int64_t left_ns =
        std::clamp(expires_unix_ns, now_unix_ns, now_unix_ns + protocol.max_age_ns) - now_unix_ns;
    outbox.Restore({.payload = protocol.restore(*request),
                    .expires_ns = now_ns + left_ns,
                    .was_refused = request->was_refused(),
                    .number = number});
  }
}

absl::Status Spool::Mirror(const Outbox& outbox, const Payload* leaving, int64_t now_ns) {
  std::set<uint64_t> waiting;
  outbox.ForEach([&](const Outbox::Entry& entry) {
    if (entry.payload.get() != leaving) waiting.insert(entry.number);
  });
  // The mark stands for as long as a request is in no file.
  absl::Status status = leaving != nullptr ? MarkSending(true) : absl::OkStatus();
  status.Update(RemoveAllBut(waiting));
  outbox.ForEach([&](const Outbox::Entry& entry) {
    if (!status.ok() || !waiting.contains(entry.number) || written_.contains(entry.number)) return;
    status = Write(entry, now_ns);
    if (status.ok()) {
      written_.insert(entry.number);
    } else {
      unlink(PathOf(entry.number).c_str());  // It may have failed only at the end.
    }
  });
  if (leaving == nullptr) status.Update(MarkSending(false));
  if (!status.ok()) ++counts_.write_errors;
  return status;
}

size_t Spool::RemoveOthers(const std::string& parent, const std::set<std::string>& kept) {
  size_t requests = 0;
  for (const fs::path& directory : FilesIn(parent)) {
    if (kept.contains(directory.filename())) continue;
    for (const fs::path& path : FilesIn(directory)) {
      std::error_code error;
      if (fs::last_write_time(path, error) > fs::file_time_type::clock::now() - kLongestWait)
        continue;
      if (path.filename() == kSendingFile) unlink(path.c_str());
      if (IsRequestFile(path) && unlink(path.c_str()) == 0) ++requests;
    }
    rmdir(directory.c_str());
  }
  return requests;
}

std::string Spool::PathOf(uint64_t number) const {
  return fmt::format("{}/{:012}{}", directory_, number, kRequestSuffix);
}

absl::Status Spool::MakeDirectory() const {
  for (const fs::path& path : {fs::path(directory_).parent_path(), fs::path(directory_)}) {
    if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
      return ErrnoFailure("cannot create {}", path.native());
    }
  }
  return absl::OkStatus();
}

absl::Status Spool::Write(const Outbox::Entry& entry, int64_t now_ns) const {
  queue::Request request;
  request.set_expires_unix_ns(UnixNs() + (entry.expires_ns - now_ns));
  request.set_was_refused(entry.was_refused);
  entry.payload->Save(request);
  RETURN_IF_ERROR(MakeDirectory());
  return ReplacePrivateFileDurably(PathOf(entry.number), Gzip(request.SerializeAsString()));
}

absl::Status Spool::RemoveAllBut(const std::set<uint64_t>& numbers) {
  absl::Status status;
  const size_t removed = std::erase_if(written_, [&](uint64_t number) {
    if (numbers.contains(number)) return false;
    if (unlink(PathOf(number).c_str()) == 0 || errno == ENOENT) return true;
    status = ErrnoFailure("cannot delete {}", PathOf(number));
    return false;
  });
  // Or a power failure could bring back what has been sent.
  if (removed != 0) {
    const Descriptor directory(open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (directory && fsync(directory.get()) != 0) return ErrnoFailure("cannot sync {}", directory_);
  }
  return status;
}

absl::Status Spool::MarkSending(bool is_sending) {
  if (is_sending == is_marked_) return absl::OkStatus();
  const std::string path = fmt::format("{}/{}", directory_, kSendingFile);
  if (is_sending) {
    RETURN_IF_ERROR(MakeDirectory());
    const Descriptor mark(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!mark && errno != EEXIST) return ErrnoFailure("cannot create {}", path);
  } else {
    unlink(path.c_str());
  }
  is_marked_ = is_sending;
  return absl::OkStatus();
}

}  // namespace everflame
