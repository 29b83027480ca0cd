#include "userspace/base/guarded_call.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <vector>

#include "userspace/base/descriptor.h"
#include "userspace/base/fiber.h"

namespace everflame {
namespace {

using SubjectKind = CallSubject::Kind;

// Each keeps a thread. Beyond this, a call is waited for.
constexpr uint64_t kMaxHangingCalls = 256;
constexpr int kLooksBeforeAbandoning = 4;
constexpr size_t kKeptCallBufferBytes = 64 << 10;

// The calls of one thread, and all that must outlive one that is abandoned.
struct Caller {
  static constexpr int64_t kAbandoned = INT64_MIN;

  SystemCall call{};
  CallSubject subject;
  std::optional<uint64_t> key;  // Of the subject, once it is needed.
  std::vector<uint8_t> buffer;
  long result = -ETIMEDOUT;        // Or minus the error. It begins as that of the call given up.
  std::atomic<int64_t> state = 0;  // Counts up, and is odd during a call.
  std::atomic<pid_t> tid = 0;
  std::vector<int> to_close;  // When the abandoned call returns.
};

long Make(const SystemCall& call) {
  return syscall(call[0], call[1], call[2], call[3], call[4], call[5], call[6]);
}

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
    static auto* const calls = new HangingCalls;  // Their threads may outlive main().
    return *calls;
  }

  HungCalls counts() const { return {abandoned_, returned_}; }

  // Fails if the call has returned since it had this `state`.
  bool Abandon(Caller& caller, int64_t state) {
    const std::lock_guard lock(mutex_);
    if (callers_.size() >= kMaxHangingCalls ||
        !caller.state.compare_exchange_strong(state, Caller::kAbandoned)) {
      return false;
    }
    if (!caller.key) caller.key = KeyOf(caller.subject);
    callers_.push_back(&caller);
    ++abandoned_;
    return true;
  }

  // If one does, it takes over `fd_to_close`.
  bool WaitsFor(CallSubject subject, int fd_to_close = -1) {
    if (returned_ == abandoned_) return false;
    const uint64_t key = KeyOf(subject);
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(callers_, [&](const Caller* caller) {
      if (caller->subject.kind != subject.kind) return false;
      return caller->key == key ||
             (subject.kind == SubjectKind::kProcess &&
              access(fmt::format("/proc/{}/task/{}", *caller->key, key).c_str(), F_OK) == 0);
    });
    if (found != callers_.end() && fd_to_close >= 0) (*found)->to_close.push_back(fd_to_close);
    return found != callers_.end();
  }

  // For the thread of an abandoned call that has returned. Closing can hang too, so it stays on the
  // list until that is done.
  void Finish(Caller& caller) {
    const bool opens = caller.call[0] == SYS_openat || caller.call[0] == SYS_openat2;
    if (opens && caller.result >= 0) close(static_cast<int>(caller.result));
    std::unique_lock lock(mutex_);
    while (!caller.to_close.empty()) {
      const std::vector<int> fds = std::exchange(caller.to_close, {});
      lock.unlock();
      for (const int fd : fds) close(fd);
      lock.lock();
    }
    std::erase(callers_, &caller);
    ++returned_;
  }

 private:
  std::mutex mutex_;
  std::vector<Caller*> callers_;
  std::atomic<uint64_t> abandoned_ = 0;
  std::atomic<uint64_t> returned_ = 0;
};

// What a GuardedThread's body shares with its watcher.
struct Guard {
  const char* name = nullptr;
  Fiber body;
  std::shared_ptr<Caller> caller;  // That of the thread which runs the body now.
  std::mutex mutex;
  std::condition_variable changed;
  bool finished = false;
};

// A function of its own, so that no caller keeps the variable's address while the body moves.
thread_local Guard* own_guard = nullptr;
[[gnu::noinline]] Guard* OwnGuard() { return own_guard; }

// Such a thread only lacks a CPU. It may not even have entered the kernel, which would then read
// the call's arguments from a stack that has moved on.
bool IsRunnable(pid_t tid) {
  const std::string path = fmt::format("/proc/self/task/{}/stat", tid);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 64> text{};
  return read(file.get(), text.data(), text.size() - 1) <= 0 ||
         std::string_view(text.data()).find(") R ") != std::string_view::npos;
}

// Runs the body and makes its calls, until it ends or a call is abandoned. The calls are made on
// this thread's own stack, so that the body's is free to go on elsewhere.
void RunBody(Guard& guard, const std::shared_ptr<Caller>& caller) {
  prctl(PR_SET_NAME, guard.name);
  caller->tid = gettid();
  own_guard = &guard;
  while (guard.body.Resume()) {
    ++caller->state;
    const long result = Make(caller->call);
    caller->result = result < 0 ? -errno : result;
    if (caller->state++ == Caller::kAbandoned) {
      own_guard = nullptr;  // It may be gone by now.
      return HangingCalls::Get().Finish(*caller);
    }
  }
  own_guard = nullptr;
  const std::lock_guard lock(guard.mutex);
  guard.finished = true;
  guard.changed.notify_one();
}

std::thread StartThread(Guard& guard) {
  guard.caller = std::make_shared<Caller>();
  return std::thread(RunBody, std::ref(guard), guard.caller);
}

long Attempt(Guard& guard, CallSubject subject, std::optional<uint64_t> key,
             const SystemCall& call) {
  guard.caller->subject = subject;
  guard.caller->key = key;
  guard.caller->call = call;
  guard.body.Suspend();
  const long result = guard.caller->result;
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

// Returns true once it has abandoned a call, and false when the body has ended.
bool Watch(Guard& guard, std::chrono::nanoseconds timeout) {
  const std::chrono::nanoseconds interval = timeout / kLooksBeforeAbandoning;
  Caller& caller = *guard.caller;
  int64_t seen_state = 0;
  int looks = 0;
  std::unique_lock lock(guard.mutex);
  // Waking up is most of what watching costs, so it looks often only while a call is being made.
  while (!guard.changed.wait_for(lock, seen_state % 2 == 1 ? interval : timeout,
                                 [&] { return guard.finished; })) {
    const int64_t state = caller.state;
    looks = std::exchange(seen_state, state) == state && state % 2 == 1 ? looks + 1 : 0;
    if (looks >= kLooksBeforeAbandoning && !IsRunnable(caller.tid) &&
        HangingCalls::Get().Abandon(caller, state)) {
      return true;
    }
  }
  return false;
}

void Replace(std::thread& thread, Guard& guard, std::chrono::nanoseconds retry_after) {
  thread.detach();
  while (!thread.joinable()) {
    try {
      thread = StartThread(guard);
    } catch (const std::system_error&) {  // We have as many threads as we may.
      std::this_thread::sleep_for(retry_after);
    }
  }
}

}  // namespace

long MakeGuardedCall(CallSubject subject, const SystemCall& call) {
  if (subject.kind == SubjectKind::kNothing) return Make(call);
  if (HangingCalls::Get().WaitsFor(subject)) {
    errno = ETIMEDOUT;
    return -1;
  }
  Guard* guard = OwnGuard();
  return guard != nullptr ? Attempt(*guard, subject, std::nullopt, call) : Make(call);
}

std::span<uint8_t> CallBuffer(size_t bytes) {
  thread_local std::vector<uint8_t> unguarded;
  Guard* guard = OwnGuard();
  std::vector<uint8_t>& buffer = guard != nullptr ? guard->caller->buffer : unguarded;
  if (buffer.size() < bytes || buffer.size() > std::max(bytes, kKeptCallBufferBytes)) {
    buffer = std::vector<uint8_t>(bytes);
  }
  return std::span(buffer).first(bytes);
}

void GuardedClose(int fd) {
  const CallSubject subject{SubjectKind::kFileSystem, fd};
  const int error = errno;
  Guard* guard = OwnGuard();
  if (guard == nullptr || (fcntl(fd, F_GETFL) & O_PATH) != 0) {
    close(fd);
  } else if (!HangingCalls::Get().WaitsFor(subject, fd)) {
    // Afterwards the descriptor is gone, even if the call hangs.
    Attempt(*guard, subject, KeyOf(subject), {SYS_close, fd});
  }
  errno = error;
}

HungCalls CountHungCalls() { return HangingCalls::Get().counts(); }

GuardedThread::GuardedThread(const char* name, int64_t timeout_ns, std::function<void()> body)
    : watcher_([name, timeout_ns, body = std::move(body)] {
        prctl(PR_SET_NAME, "everflame-guard");
        const std::chrono::nanoseconds timeout(timeout_ns);
        Guard guard{.name = name, .body = Fiber(std::ref(body))};
        std::thread thread = StartThread(guard);
        while (Watch(guard, timeout)) Replace(thread, guard, timeout / kLooksBeforeAbandoning);
        thread.join();
      }) {}

}  // namespace everflame
