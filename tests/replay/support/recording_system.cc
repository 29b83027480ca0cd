#include "tests/replay/support/recording_system.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"

namespace everflame::replay {
namespace {

int64_t UnixNsOf(const statx_timestamp& time) { return time.tv_sec * kSecond + time.tv_nsec; }

std::string NeighboursOfKernelFrames(std::string_view kallsyms, const pb::Case& recorded) {
  constexpr ptrdiff_t kLinesOnEachSide = 5;  // Aliases and padding have lines too.
  std::vector<std::pair<uint64_t, std::string_view>> lines;
  for (const std::string_view line : Split(kallsyms, '\n')) {
    const auto address = ParseInteger<uint64_t>(line.substr(0, line.find(' ')), 16);
    if (address) lines.emplace_back(*address, line);
  }
  const auto address_of = [](const auto& line) { return line.first; };
  // Aliases keep their order, which decides their name.
  std::ranges::sort(lines, {},
                    [](const auto& line) { return std::pair(line.first, line.second.data()); });
  std::set<ptrdiff_t> kept;
  for (const pb::Event& event : recorded.events()) {
    for (const uint64_t address : event.record().kernel_stack()) {
      const ptrdiff_t at = std::ranges::upper_bound(lines, address, {}, address_of) - lines.begin();
      for (ptrdiff_t i = at - kLinesOnEachSide; i < at + kLinesOnEachSide; ++i) kept.insert(i);
    }
  }
  std::string text;
  for (const ptrdiff_t i : kept) {
    if (i >= 0 && i < std::ssize(lines)) text.append(lines[i].second).push_back('\n');
  }
  return text;
}

}  // namespace

RecordingSystem::RecordingSystem(pb::Case& recorded) : System(recorded), case_(recorded) {
  utsname names{};
  uname(&names);
  case_.set_architecture(names.machine);
  case_.set_start_ns(MonotonicNs());
  case_.set_start_unix_ns(UnixNs());
  case_.set_profiler_pid(getpid());
  if (const auto* vdso = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR))) {
    case_.set_vdso(vdso, vdso->e_shoff + size_t{vdso->e_shnum} * vdso->e_shentsize);
  }
}

int RecordingSystem::FileOf(long fd) {
  struct statx status{};
  CallKernel({SYS_statx, fd, reinterpret_cast<long>(""), AT_EMPTY_PATH,
              STATX_BASIC_STATS | STATX_MNT_ID, reinterpret_cast<long>(&status)});
  const uint64_t device = makedev(status.stx_dev_major, status.stx_dev_minor);
  const auto [known, is_new] =
      files_.try_emplace({status.stx_mnt_id, device, status.stx_ino}, case_.files_size());
  if (is_new) {
    struct statfs file_system{};
    CallKernel({SYS_fstatfs, fd, reinterpret_cast<long>(&file_system)});
    pb::File& file = *case_.add_files();
    file.set_mount(status.stx_mnt_id);
    file.set_device(device);
    file.set_inode(status.stx_ino);
    file.set_file_system_type(file_system.f_type);
  }
  NoteStatus(known->second, status);
  return known->second;
}

void RecordingSystem::NoteStatus(int file, const struct statx& status) {
  auto& statuses = *case_.mutable_files(file)->mutable_statuses();
  pb::File::Status now;
  now.set_size(status.stx_size);
  now.set_mode(status.stx_mode);
  now.set_links(status.stx_nlink);
  now.set_modified_unix_ns(UnixNsOf(status.stx_mtime));
  now.set_changed_unix_ns(UnixNsOf(status.stx_ctime));
  if (!statuses.empty()) {
    now.set_now_ns(statuses.rbegin()->now_ns());
    if (now.SerializeAsString() == statuses.rbegin()->SerializeAsString()) return;
  }
  now.set_now_ns(now_ns());
  statuses.Add(std::move(now));
}

System::Opened RecordingSystem::Open(std::optional<int> directory, const std::string& path,
                                     const Call& call) {
  const long fd = CallKernel(call);
  const int error = static_cast<int>(std::max(-fd, 0L));
  const int file = error == 0 ? FileOf(fd) : 0;
  const pb::Lookup*& last = last_lookups_[{directory, path}];
  if (last == nullptr || last->error() != error || last->file() != file) {
    pb::Lookup* lookup = case_.add_lookups();
    lookup->set_now_ns(now_ns());
    if (directory) lookup->set_directory(*directory);
    lookup->set_path(path);
    lookup->set_error(error);
    lookup->set_file(file);
    last = lookup;
  }
  return {fd, file};
}

void RecordingSystem::NoteSpan(uint64_t position, std::span<const uint8_t> bytes,
                               std::optional<int> stop, SpanIndex& index, Spans& spans) const {
  pb::Span span;
  span.set_now_ns(now_ns());
  span.set_position(position);
  span.set_bytes(bytes.data(), bytes.size());
  if (stop) span.set_stop(*stop);
  if (span.now_ns() == kRealTime || index.Knows(span)) return;
  index.Add(*spans.Add() = std::move(span));
}

long RecordingSystem::Read(int file, uint64_t offset, std::span<uint8_t> out, const Call& call) {
  const long result = CallKernel(call);
  if (out.empty()) return result;
  NoteSpan(offset, out.first(std::max(result, 0L)),
           result > 0 ? std::nullopt : std::optional(static_cast<int>(-result)), contents_[file],
           *case_.mutable_files(file)->mutable_spans());
  return result;
}

long RecordingSystem::ReadMemory(pid_t pid, std::span<const iovec> ranges, std::span<uint8_t> out,
                                 const Call& call) {
  const long result = CallKernel(call);
  auto& [memory, index] = memories_[pid];
  if (memory == nullptr) {
    memory = case_.add_memories();
    memory->set_pid(pid);
  }
  const size_t total = std::max(result, 0L);
  size_t done = 0;
  for (const iovec& range : ranges) {
    const size_t bytes = std::min(range.iov_len, total - done);
    std::optional<int> stop;
    if (bytes < std::min(range.iov_len, out.size() - done)) stop = result < 0 ? -result : EFAULT;
    NoteSpan(reinterpret_cast<uint64_t>(range.iov_base), out.subspan(done, bytes), stop, index,
             *memory->mutable_spans());
    if (stop) break;
    done += bytes;
  }
  return result;
}

long RecordingSystem::Inspect(int file, struct statx& status, const Call& call) {
  const long result = CallKernel(call);
  const bool is_whole = result == 0 && (call[4] & STATX_BASIC_STATS) == STATX_BASIC_STATS;
  if (is_whole && now_ns() != kRealTime) NoteStatus(file, status);
  return result;
}

void TrimKernelSymbols(pb::Case& recorded) {
  for (const pb::Lookup& lookup : recorded.lookups()) {
    if (lookup.path() != "/proc/kallsyms" || lookup.error() != 0) continue;
    pb::File& file = *recorded.mutable_files(lookup.file());
    std::string kallsyms;
    for (const pb::Span& span : file.spans()) kallsyms += span.bytes();
    file.clear_spans();
    pb::Span& whole = *file.add_spans();
    whole.set_now_ns(lookup.now_ns());
    whole.set_bytes(NeighboursOfKernelFrames(kallsyms, recorded));
    whole.set_stop(0);
  }
}

}  // namespace everflame::replay
