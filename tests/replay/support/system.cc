#include "tests/replay/support/system.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"

// The linker's --wrap gives these and the __wrap_ functions their meaning.
extern "C" {
long __real_syscall(long number, ...);
int __real_clock_gettime(clockid_t clock, timespec* time);
int __real_getrusage(int who, rusage* usage);
pid_t __real_getpid();
unsigned long __real_getauxval(unsigned long type);
}

namespace everflame::replay {
namespace {

std::atomic<System*> installed_system = nullptr;

// Null between moments.
const System* SystemInMoment() {
  const System* system = installed_system;
  return system != nullptr && system->now_ns() != System::kRealTime ? system : nullptr;
}

template <typename... Arguments>
long MakeCall(long number, Arguments... arguments) {
  const System::Call call{number, (long)arguments...};
  System* system = installed_system;
  const int error = errno;
  const std::optional<long> result = system != nullptr ? system->Intercept(call) : std::nullopt;
  errno = result && *result < 0 ? static_cast<int>(-*result) : error;
  if (result) return std::max(*result, -1L);
  return __real_syscall(call[0], call[1], call[2], call[3], call[4], call[5], call[6]);
}

std::span<uint8_t> BufferAt(long address, long size) {
  return {reinterpret_cast<uint8_t*>(address), static_cast<size_t>(size)};
}

}  // namespace

System::System(const pb::Case& recorded) : recorded_(recorded) { installed_system = this; }

System::~System() { installed_system = nullptr; }

long System::CallKernel(const Call& call) {
  const long result = __real_syscall(call[0], call[1], call[2], call[3], call[4], call[5], call[6]);
  return result < 0 ? -errno : result;
}

std::optional<long> System::Intercept(const Call& call) {
  const std::lock_guard lock(mutex_);
  if (call[0] == SYS_openat || call[0] == SYS_openat2) {
    return now_ns() == kRealTime ? std::nullopt : InterceptOpen(call);
  }
  if (call[0] == SYS_process_vm_readv && now_ns() != kRealTime) {
    if (static_cast<int>(call[3]) != 1) return -EINVAL;
    const auto* local = reinterpret_cast<const iovec*>(call[2]);
    return ReadMemory(static_cast<pid_t>(call[1]),
                      {reinterpret_cast<const iovec*>(call[4]), static_cast<size_t>(call[5])},
                      {static_cast<uint8_t*>(local->iov_base), local->iov_len}, call);
  }
  const auto open = open_.find(static_cast<int>(call[call[0] == SYS_mmap ? 5 : 1]));
  if (open == open_.end()) return std::nullopt;
  if (call[0] != SYS_close) return InterceptUse(open->second, call);
  open_.erase(open);
  return std::nullopt;
}

std::optional<long> System::InterceptOpen(const Call& call) {
  constexpr std::string_view kOwnDescriptors = "/proc/self/fd/";
  const std::string path = reinterpret_cast<const char*>(call[2]);
  Opened opened;
  if (path.starts_with(kOwnDescriptors)) {
    const auto old =
        open_.find(ParseInteger<int>(path.substr(kOwnDescriptors.size())).value_or(-1));
    if (old == open_.end()) return std::nullopt;
    opened = {Reopen(call), old->second.file};
  } else if (const auto directory = open_.find(static_cast<int>(call[1]));
             directory != open_.end()) {
    opened = Open(directory->second.file, path, call);
  } else {
    opened = Open(std::nullopt, path, call);
  }
  if (opened.fd >= 0) open_[static_cast<int>(opened.fd)] = {.file = opened.file};
  return opened.fd;
}

std::optional<long> System::InterceptUse(OpenFile& open, const Call& call) {
  switch (call[0]) {
    case SYS_read: {
      const long result = Read(open.file, open.offset, BufferAt(call[2], call[3]), call);
      open.offset += std::max(result, 0L);
      return result;
    }
    case SYS_pread64:
      return Read(open.file, call[4], BufferAt(call[2], call[3]), call);
    case SYS_statx:
      return Inspect(open.file, *reinterpret_cast<struct statx*>(call[5]), call);
    case SYS_fstatfs:
      *reinterpret_cast<struct statfs*>(call[2]) = {
          .f_type = recorded_.files(open.file).file_system_type()};
      return 0;
    // These only help to tell that two overlays share a file.
    case SYS_mmap:
    case SYS_name_to_handle_at:
      return -EOPNOTSUPP;
    default:
      return std::nullopt;
  }
}

extern "C" {

long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  return MakeCall(number, a, b, c, d, e, f);
}

long __wrap_open(const char* path, int flags, mode_t mode) {
  return MakeCall(SYS_openat, AT_FDCWD, path, flags, mode);
}

long __wrap_openat(int directory, const char* path, int flags, mode_t mode) {
  return MakeCall(SYS_openat, directory, path, flags, mode);
}

long __wrap_close(int fd) { return MakeCall(SYS_close, fd); }

long __wrap_read(int fd, void* out, size_t bytes) { return MakeCall(SYS_read, fd, out, bytes); }

long __wrap_pread(int fd, void* out, size_t bytes, off_t offset) {
  return MakeCall(SYS_pread64, fd, out, bytes, offset);
}

long __wrap_statx(int fd, const char* path, int flags, unsigned mask, struct statx* status) {
  return MakeCall(SYS_statx, fd, path, flags, mask, status);
}

long __wrap_fstatfs(int fd, struct statfs* status) { return MakeCall(SYS_fstatfs, fd, status); }

long __wrap_process_vm_readv(pid_t pid, const iovec* local, size_t local_count, const iovec* remote,
                             size_t remote_count, unsigned long flags) {
  return MakeCall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}

// The collector's own work takes no time, so none of its budgets depends on the machine.
int __wrap_clock_gettime(clockid_t clock, timespec* time) {
  const System* system = installed_system;
  int64_t ns = system != nullptr ? system->now_ns() : System::kRealTime;
  if (ns == System::kRealTime) return __real_clock_gettime(clock, time);
  if (clock == CLOCK_THREAD_CPUTIME_ID || clock == CLOCK_PROCESS_CPUTIME_ID) ns = 0;
  if (clock == CLOCK_REALTIME) {
    ns += system->recorded().start_unix_ns() - system->recorded().start_ns();
  }
  *time = {.tv_sec = ns / kSecond, .tv_nsec = ns % kSecond};
  return 0;
}

int __wrap_getrusage(int who, rusage* usage) {
  if (SystemInMoment() == nullptr) return __real_getrusage(who, usage);
  *usage = {};
  return 0;
}

pid_t __wrap_getpid() {
  const System* system = SystemInMoment();
  return system != nullptr ? system->recorded().profiler_pid() : __real_getpid();
}

// ASan's runtime calls this before checked code can run.
[[gnu::no_sanitize_address]] unsigned long __wrap_getauxval(unsigned long type) {
  const System* system = type == AT_SYSINFO_EHDR ? SystemInMoment() : nullptr;
  if (system == nullptr) return __real_getauxval(type);
  const std::string& vdso = system->recorded().vdso();
  return vdso.empty() ? 0 : reinterpret_cast<unsigned long>(vdso.data());
}

}  // extern "C"

}  // namespace everflame::replay
