#include "userspace/base/guarded_call.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "userspace/base/arch/x86_64/call_attempt.h"
#include "userspace/base/descriptor.h"

namespace everflame {
namespace {

using SubjectKind = CallSubject::Kind;

// Each keeps a kernel thread. Beyond this, a call is waited for.
constexpr uint64_t kMaxHangingCalls = 256;
constexpr int kLooksBeforeAbandoning = 4;
constexpr size_t kKeptCallBufferBytes = 64 << 10;

struct Caller {
  CallAttempt attempt;
  std::vector<uint8_t> buffer;
  CallSubject subject;
  std::optional<uint64_t> key;  // Of the subject, once it is needed.
  std::vector<int> to_close;    // When the call returns.
};

// Asks only what the kernel has in memory.
struct statx CachedStatus(int fd) {
  struct statx status{};
  statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_MNT_ID, &status);
  return status;
}

uint64_t DeviceOf(const struct statx& status) {
  return makedev(status.stx_dev_major, status.stx_dev_minor);
}

uint64_t KeyOf(CallSubject subject) {
  if (subject.kind == SubjectKind::kProcess) return subject.id;
  const struct statx status = CachedStatus(subject.id);
  return subject.kind == SubjectKind::kTree ? status.stx_mnt_id : DeviceOf(status);
}

// The calls that were abandoned and have not returned. They outlive any session, and a mount that
// hangs for one thread hangs for all, so the process has one such list.
class HangingCalls {
 public:
  static HangingCalls& Get() {
    static auto* const calls = new HangingCalls;  // The kernel may write to it until we are gone.
    return *calls;
  }

  HungCalls counts() const { return {abandoned_, returned_}; }
  uint64_t size() const { return abandoned_ - returned_; }

  void Add(std::unique_ptr<Caller> caller) {
    if (!caller->key) caller->key = KeyOf(caller->subject);
    const std::lock_guard lock(mutex_);
    callers_.push_back(std::move(caller));
    ++abandoned_;
  }

  // If one does, it takes over `fd_to_close`.
  bool WaitsFor(CallSubject subject, int fd_to_close = -1) {
    if (size() == 0) return false;
    const uint64_t key = KeyOf(subject);
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(callers_, [&](const auto& caller) {
      if (caller->subject.kind != subject.kind || HasReturned(*caller)) return false;
      return caller->key == key ||
             (subject.kind == SubjectKind::kProcess &&
              access(fmt::format("/proc/{}/task/{}", *caller->key, key).c_str(), F_OK) == 0);
    });
    if (found != callers_.end() && fd_to_close >= 0) (*found)->to_close.push_back(fd_to_close);
    return found != callers_.end();
  }

  // Forgets those that have returned, and gives the descriptors that they leave.
  std::vector<int> Reap() {
    std::vector<int> fds;
    if (size() == 0) return fds;
    const std::lock_guard lock(mutex_);
    returned_ += callers_.remove_if([&](const auto& caller) {
      if (!HasReturned(*caller)) return false;
      fds.insert(fds.end(), caller->to_close.begin(), caller->to_close.end());
      const CallAttempt& attempt = caller->attempt;
      const bool opens = attempt.call[0] == SYS_openat || attempt.call[0] == SYS_openat2;
      if (opens && attempt.late_result >= 0) fds.push_back(static_cast<int>(attempt.late_result));
      return true;
    });
    return fds;
  }

 private:
  static bool HasReturned(const Caller& caller) {
    return caller.attempt.state == CallAttempt::kReturned;
  }

  std::mutex mutex_;
  std::list<std::unique_ptr<Caller>> callers_;
  std::atomic<uint64_t> abandoned_ = 0;
  std::atomic<uint64_t> returned_ = 0;
};

// What a GuardedThread's body shares with its watcher.
struct Guard {
  const char* name = nullptr;
  std::mutex mutex;
  std::condition_variable changed;
  bool finished = false;
  std::atomic<pid_t> tid = 0;
  std::unique_ptr<Caller> caller = std::make_unique<Caller>();  // Replaced only during a call.
  std::array<uint64_t, 32> launch_stack{};
};

thread_local Guard* own_guard = nullptr;

void BecomeBody(Guard& guard) {
  guard.tid = gettid();
  prctl(PR_SET_NAME, guard.name);
}

// Such a thread only lacks a CPU. It may not even have entered the kernel, which would then read
// the call's arguments from a stack that has moved on.
bool IsRunnable(pid_t tid) {
  const std::string path = fmt::format("/proc/self/task/{}/stat", tid);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 64> text{};
  return read(file.get(), text.data(), text.size() - 1) <= 0 ||
         std::string_view(text.data()).find(") R ") != std::string_view::npos;
}

long Attempt(Guard& guard, CallSubject subject, std::optional<uint64_t> key,
             const SystemCall& call) {
  Caller& caller = *guard.caller;
  caller.subject = subject;
  caller.key = key;
  caller.attempt.call = call;
  // The store publishes the above to the watcher.
  caller.attempt.state.store(caller.attempt.state.load(), std::memory_order_release);
  const long result = caller.attempt.Make();
  if (result >= 0) return result;
  if (result == -ETIMEDOUT) {
    const std::lock_guard lock(guard.mutex);  // Until the watcher is done.
    BecomeBody(guard);
  }
  errno = static_cast<int>(-result);
  return -1;
}

void Watch(Guard& guard, pthread_t body, std::chrono::nanoseconds timeout) {
  const std::chrono::nanoseconds interval = timeout / kLooksBeforeAbandoning;
  int64_t seen_state = 0;
  int looks = 0;
  std::unique_lock lock(guard.mutex);
  // Waking up is most of what watching costs, so it looks often only while a call is being made.
  while (!guard.changed.wait_for(lock, seen_state % 2 == 1 ? interval : timeout,
                                 [&] { return guard.finished; })) {
    CallAttempt& attempt = guard.caller->attempt;
    int64_t state = attempt.state;
    looks = std::exchange(seen_state, state) == state && state % 2 == 1 ? looks + 1 : 0;
    if (looks < kLooksBeforeAbandoning || HangingCalls::Get().size() >= kMaxHangingCalls ||
        IsRunnable(guard.tid) ||
        !attempt.state.compare_exchange_strong(state, CallAttempt::kAbandoned)) {
      continue;
    }
    void* const stack_pointer = attempt.stack_pointer;
    HangingCalls::Get().Add(std::exchange(guard.caller, std::make_unique<Caller>()));
    while (!CallAttempt::TakeOver(body, stack_pointer, guard.launch_stack)) {
      std::this_thread::sleep_for(interval);
    }
    seen_state = 0;
  }
}

}  // namespace

long MakeGuardedCall(CallSubject subject, const SystemCall& call) {
  if (subject.kind != SubjectKind::kNothing && HangingCalls::Get().WaitsFor(subject)) {
    errno = ETIMEDOUT;
    return -1;
  }
  if (own_guard != nullptr && subject.kind != SubjectKind::kNothing) {
    return Attempt(*own_guard, subject, std::nullopt, call);
  }
  return syscall(call[0], call[1], call[2], call[3], call[4], call[5], call[6]);
}

std::span<uint8_t> CallBuffer(size_t bytes) {
  thread_local std::vector<uint8_t> unguarded;
  std::vector<uint8_t>& buffer = own_guard != nullptr ? own_guard->caller->buffer : unguarded;
  if (buffer.size() < bytes || buffer.size() > std::max(bytes, kKeptCallBufferBytes)) {
    buffer = std::vector<uint8_t>(bytes);
  }
  return std::span(buffer).first(bytes);
}

void GuardedClose(int fd) {
  const CallSubject subject{SubjectKind::kFileSystem, fd};
  const int error = errno;
  if (own_guard == nullptr || (fcntl(fd, F_GETFL) & O_PATH) != 0) {
    close(fd);
  } else if (!HangingCalls::Get().WaitsFor(subject, fd)) {
    // Afterwards the descriptor is gone, even if the call hangs.
    Attempt(*own_guard, subject, KeyOf(subject), {SYS_close, fd});
  }
  errno = error;
}

HungCalls CountHungCalls() {
  for (const int fd : HangingCalls::Get().Reap()) GuardedClose(fd);
  return HangingCalls::Get().counts();
}

GuardedThread::GuardedThread(const char* name, int64_t timeout_ns, std::function<void()> body)
    : watcher_([name, timeout_ns, body = std::move(body)] {
        prctl(PR_SET_NAME, "everflame-guard");
        const auto guard = std::make_shared<Guard>();
        guard->name = name;
        std::thread thread([guard, &body] {
          BecomeBody(*guard);
          own_guard = guard.get();
          body();
          own_guard = nullptr;
          const std::lock_guard lock(guard->mutex);
          guard->finished = true;
          guard->changed.notify_one();
        });
        Watch(*guard, thread.native_handle(), std::chrono::nanoseconds(timeout_ns));
        // Joining would wait for the kernel thread that it began on. If that one was abandoned, the
        // C library never reuses the stack, so the kernel's last writes to it do no harm.
        thread.detach();
      }) {}

}  // namespace everflame
