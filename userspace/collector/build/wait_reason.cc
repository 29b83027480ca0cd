#include "userspace/collector/build/wait_reason.h"

#include <algorithm>
#include <optional>

#include "userspace/collector/build/jvm_frames.h"

namespace everflame {
namespace {

using Reason = std::optional<std::string_view>;

struct ReasonRule {
  std::string_view text;
  std::string_view state;
};

// Parts of the names of the functions that call futex. Conditions come first, since a function
// such as pthread_cond_wait or Mutex::Await names both.
constexpr ReasonRule kFutexCallers[] = {
    {"cond_wait", "idle"},         {"cond_timedwait", "idle"},
    {"cond_clockwait", "idle"},    {"Condvar", "idle"},
    {"CondVar", "idle"},           {"sem_wait", "idle"},
    {"sem_timedwait", "idle"},     {"clockjoin", "idle"},
    {"pthread_join", "idle"},      {"timedjoin", "idle"},
    {"barrier_wait", "idle"},      {"Mutex::Await", "idle"},
    {"runtime.notesleep", "idle"}, {"runtime.notetsleep", "idle"},
    {"lll_lock_wait", "lock"},     {"mutex_lock", "lock"},
    {"mutex_cond_lock", "lock"},   {"mutex_timedlock", "lock"},
    {"mutex_clocklock", "lock"},   {"pthread_rwlock", "lock"},
    {"lock_contended", "lock"},    {"read_contended", "lock"},
    {"write_contended", "lock"},   {"Mutex::Lock", "lock"},
    {"lock_slow", "lock"},         {"runtime.lock", "lock"},
};

// Beginnings of the names of kernel functions, for waits that the system call does not explain.
constexpr ReasonRule kKernelWaits[] = {
    {"io_schedule", "disk"},
    {"folio_wait", "disk"},
    {"jbd2_", "disk"},
    {"rwsem_down", "lock"},
    {"__mutex_lock", "lock"},
    {"rt_mutex", "lock"},
    {"fcntl_setlk", "lock"},
    {"locks_lock", "lock"},
    {"futex_", "idle"},
    {"pipe_", "pipe"},
    {"anon_pipe_", "pipe"},
    {"fifo_open", "pipe"},
    {"sock_", "network"},
    {"sk_", "network"},
    {"tcp_", "network"},
    {"unix_stream", "network"},
    {"do_nanosleep", "sleep"},
    {"hrtimer_nanosleep", "sleep"},
    {"do_sys_poll", "poll"},
    {"worker_thread", "idle"},
    {"smpboot_thread_fn", "idle"},
    {"rescuer_thread", "idle"},
    {"kthread_worker_fn", "idle"},
};

constexpr ReasonRule kWaitingSyscalls[] = {
    {"nanosleep", "sleep"},     {"clock_nanosleep", "sleep"},
    {"pause", "sleep"},         {"poll", "poll"},
    {"ppoll", "poll"},          {"select", "poll"},
    {"pselect6", "poll"},       {"epoll_wait", "poll"},
    {"epoll_pwait", "poll"},    {"epoll_pwait2", "poll"},
    {"io_uring_enter", "poll"}, {"accept", "network"},
    {"accept4", "network"},     {"connect", "network"},
    {"recvfrom", "network"},    {"recvmsg", "network"},
    {"recvmmsg", "network"},    {"sendto", "network"},
    {"sendmsg", "network"},     {"sendmmsg", "network"},
    {"fsync", "disk"},          {"fdatasync", "disk"},
    {"sync", "disk"},           {"syncfs", "disk"},
    {"msync", "disk"},          {"sync_file_range", "disk"},
    {"io_getevents", "disk"},   {"flock", "lock"},
    {"futex_waitv", "idle"},
};

// Beginnings of the names of the kernel functions in which a stopped thread waits.
constexpr std::string_view kStoppingFunctions[] = {
    "do_signal_stop", "do_jobctl_trap",   "do_freezer_trap", "__refrigerator",
    "ptrace_stop",    "ptrace_do_notify", "ptrace_notify",   "ptrace_signal"};

bool IsStopped(std::span<const std::string_view> kernel_functions) {
  const auto waiter = std::ranges::find_if(kernel_functions, [](std::string_view name) {
    return name.find("schedule") == std::string_view::npos;
  });
  if (waiter == kernel_functions.end()) return false;
  // get_signal calls the scheduler itself only where one of the others was inlined into it.
  return *waiter == "get_signal" || waiter->starts_with("get_signal.") ||
         std::ranges::any_of(kStoppingFunctions,
                             [&](std::string_view name) { return waiter->starts_with(name); });
}

template <typename Matches>
Reason FirstMatch(std::span<const std::string_view> names, std::span<const ReasonRule> rules,
                  Matches matches) {
  for (const std::string_view name : names) {
    for (const ReasonRule& rule : rules) {
      if (matches(name, rule.text)) return rule.state;
    }
  }
  return std::nullopt;
}

std::string_view FutexReason(const WaitEvidence& evidence) {
  // A JVM builds all its waits on conditions, so the innermost frames say nothing.
  if (const Reason reason = JvmWaitReason(evidence.user_functions)) return *reason;
  const auto contains = [](auto name, auto text) { return name.find(text) != name.npos; };
  const std::string_view by_arguments =
      evidence.hint == WaitHint::kContendedFutex ? "lock" : "idle";
  return FirstMatch(evidence.user_functions, kFutexCallers, contains).value_or(by_arguments);
}

Reason ReasonOfHint(WaitHint hint) {
  switch (hint) {
    case WaitHint::kStopped:
      return "stopped";
    case WaitHint::kSocket:
      return "network";
    case WaitHint::kPipe:
      return "pipe";
    case WaitHint::kFile:
    case WaitHint::kIoWait:
      return "disk";
    default:
      return std::nullopt;
  }
}

}  // namespace

std::string_view WaitReason(const WaitEvidence& evidence) {
  // A thread that was asleep when it was stopped still shows the system call that it will restart.
  if (IsStopped(evidence.kernel_functions)) return "stopped";
  if (const Reason reason = ReasonOfHint(evidence.hint)) return *reason;
  if (evidence.syscall == "futex") return FutexReason(evidence);
  if (const Reason reason = FirstMatch({&evidence.syscall, 1}, kWaitingSyscalls, std::equal_to())) {
    return *reason;
  }
  const auto starts_with = [](auto name, auto text) { return name.starts_with(text); };
  return FirstMatch(evidence.kernel_functions, kKernelWaits, starts_with).value_or("other");
}

}  // namespace everflame
