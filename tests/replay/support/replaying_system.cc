#include "tests/replay/support/replaying_system.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"

namespace everflame::replay {
namespace {

statx_timestamp TimestampOf(int64_t unix_ns) {
  return {.tv_sec = unix_ns / kSecond, .tv_nsec = static_cast<uint32_t>(unix_ns % kSecond)};
}

}  // namespace

ReplayingSystem::ReplayingSystem(const pb::Case& recorded) : System(recorded) {
  for (const pb::Lookup& lookup : recorded.lookups()) {
    const auto directory =
        lookup.has_directory() ? std::optional(lookup.directory()) : std::nullopt;
    lookups_[{directory, lookup.path()}].push_back(&lookup);
    if (lookup.error() == 0) paths_[lookup.file()] = lookup.path();
  }
  for (int file = 0; file < recorded.files_size(); ++file) {
    for (const pb::Span& span : recorded.files(file).spans()) contents_[file].Add(span);
  }
  for (const pb::Memory& memory : recorded.memories()) {
    for (const pb::Span& span : memory.spans()) memories_[memory.pid()].Add(span);
  }
  for (const pb::Event& event : recorded.events()) {
    threads_[event.record().thread().pid()].insert(event.record().thread().tid());
  }
}

const pb::Lookup* ReplayingSystem::Find(std::optional<int> directory,
                                        const std::string& path) const {
  const auto found = lookups_.find({directory, path});
  if (found == lookups_.end()) return nullptr;
  const pb::Lookup* current = found->second.front();
  for (const pb::Lookup* lookup : found->second) {
    if (lookup->now_ns() <= now_ns()) current = lookup;
  }
  return current;
}

// The collector reads /proc through whichever thread it saw last.
const pb::Lookup* ReplayingSystem::FindThroughOtherThreads(std::string_view path) const {
  if (!path.starts_with("/proc/")) return nullptr;
  path.remove_prefix(std::strlen("/proc/"));
  const std::optional<uint32_t> tid = ParseInteger<uint32_t>(TakeUntil(path, '/'));
  const pb::Lookup* failed = nullptr;
  for (const auto& [pid, threads] : threads_) {
    if (!tid || !threads.contains(*tid)) continue;
    for (const uint32_t other : threads) {
      const pb::Lookup* lookup = Find(std::nullopt, fmt::format("/proc/{}/{}", other, path));
      if (lookup == nullptr) continue;
      if (lookup->error() == 0) return lookup;
      failed = lookup;
    }
  }
  return failed;
}

System::Opened ReplayingSystem::Open(std::optional<int> directory, const std::string& path,
                                     const Call& call) {
  const pb::Lookup* lookup = Find(directory, path);
  if (lookup == nullptr) lookup = FindThroughOtherThreads(path);
  if (lookup == nullptr) {
    misses_.push_back("the path " + path);
    return {-ENOENT};
  }
  return {lookup->error() != 0 ? -lookup->error() : Reopen(call), lookup->file()};
}

// A real descriptor keeps the numbers apart. Its link in /proc says that no root is a jail.
long ReplayingSystem::Reopen(const Call& /*call*/) {
  return CallKernel({SYS_openat, AT_FDCWD, reinterpret_cast<long>("/"), O_PATH | O_CLOEXEC});
}

long ReplayingSystem::Read(int file, uint64_t offset, std::span<uint8_t> out,
                           const Call& /*call*/) {
  const SpanIndex::Found found = contents_[file].Read(now_ns(), offset, out);
  if (found.bytes != 0 || out.empty()) return static_cast<long>(found.bytes);
  if (!found.stop) misses_.push_back(fmt::format("offset {:#x} of {}", offset, paths_[file]));
  return -found.stop.value_or(EIO);
}

long ReplayingSystem::ReadMemory(pid_t pid, std::span<const iovec> ranges, std::span<uint8_t> out,
                                 const Call& /*call*/) {
  size_t done = 0;
  for (const iovec& range : ranges) {
    const auto address = reinterpret_cast<uint64_t>(range.iov_base);
    const std::span<uint8_t> part = out.subspan(done, std::min(range.iov_len, out.size() - done));
    const SpanIndex::Found found = memories_[pid].Read(now_ns(), address, part);
    done += found.bytes;
    if (found.bytes == part.size()) continue;
    if (!found.stop) {
      misses_.push_back(fmt::format("address {:#x} of process {}", address + found.bytes, pid));
    }
    if (done == 0) return -found.stop.value_or(ESRCH);
    break;
  }
  return static_cast<long>(done);
}

long ReplayingSystem::Inspect(int file, struct statx& status, const Call& /*call*/) {
  const pb::File& known = recorded().files(file);
  const pb::File::Status* current = &known.statuses(0);
  for (const pb::File::Status& each : known.statuses()) {
    if (each.now_ns() <= now_ns()) current = &each;
  }
  status = {.stx_mask = STATX_BASIC_STATS | STATX_MNT_ID,
            .stx_nlink = current->links(),
            .stx_mode = static_cast<uint16_t>(current->mode()),
            .stx_ino = known.inode(),
            .stx_size = current->size(),
            .stx_ctime = TimestampOf(current->changed_unix_ns()),
            .stx_mtime = TimestampOf(current->modified_unix_ns()),
            .stx_dev_major = major(known.device()),
            .stx_dev_minor = minor(known.device()),
            .stx_mnt_id = known.mount()};
  return 0;
}

}  // namespace everflame::replay
