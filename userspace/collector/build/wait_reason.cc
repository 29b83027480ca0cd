#include "userspace/collector/build/wait_reason.h"

#include <algorithm>
#include <optional>

#include "userspace/profile/schema.h"

namespace everflame {
namespace {

using namespace states;
using Reason = std::optional<std::string_view>;

struct ReasonRule {
  std::string_view text;
  std::string_view state;
};

// Parts of the names of the functions that call futex. Conditions come first, since a function
// such as pthread_cond_wait or Mutex::Await names both.
constexpr ReasonRule kFutexCallers[] = {
    {"cond_wait", kIdle},       {"cond_timedwait", kIdle},  {"cond_clockwait", kIdle},
    {"Condvar", kIdle},         {"CondVar", kIdle},         {"sem_wait", kIdle},
    {"sem_timedwait", kIdle},   {"clockjoin", kIdle},       {"pthread_join", kIdle},
    {"timedjoin", kIdle},       {"barrier_wait", kIdle},    {"Mutex::Await", kIdle},
    {"lll_lock_wait", kLock},   {"mutex_lock", kLock},      {"mutex_cond_lock", kLock},
    {"mutex_timedlock", kLock}, {"mutex_clocklock", kLock}, {"pthread_rwlock", kLock},
    {"lock_contended", kLock},  {"read_contended", kLock},  {"write_contended", kLock},
    {"Mutex::Lock", kLock},     {"lock_slow", kLock},
};

// Beginnings of the names of kernel functions, for waits that the system call does not explain.
constexpr ReasonRule kKernelWaits[] = {
    {"io_schedule", kDisk},
    {"folio_wait", kDisk},
    {"jbd2_", kDisk},
    {"rwsem_down", kLock},
    {"__mutex_lock", kLock},
    {"rt_mutex", kLock},
    {"fcntl_setlk", kLock},
    {"locks_lock", kLock},
    {"futex_", kIdle},
    {"pipe_", kPipe},
    {"anon_pipe_", kPipe},
    {"fifo_open", kPipe},
    {"sock_", kNetwork},
    {"sk_", kNetwork},
    {"tcp_", kNetwork},
    {"unix_stream", kNetwork},
    {"do_nanosleep", kSleep},
    {"hrtimer_nanosleep", kSleep},
    {"do_sys_poll", kPoll},
    {"worker_thread", kIdle},
    {"smpboot_thread_fn", kIdle},
    {"rescuer_thread", kIdle},
    {"kthread_worker_fn", kIdle},
};

constexpr ReasonRule kWaitingSyscalls[] = {
    {"nanosleep", kSleep},     {"clock_nanosleep", kSleep},
    {"pause", kSleep},         {"poll", kPoll},
    {"ppoll", kPoll},          {"select", kPoll},
    {"pselect6", kPoll},       {"epoll_wait", kPoll},
    {"epoll_pwait", kPoll},    {"epoll_pwait2", kPoll},
    {"io_uring_enter", kPoll}, {"accept", kNetwork},
    {"accept4", kNetwork},     {"connect", kNetwork},
    {"recvfrom", kNetwork},    {"recvmsg", kNetwork},
    {"recvmmsg", kNetwork},    {"sendto", kNetwork},
    {"sendmsg", kNetwork},     {"sendmmsg", kNetwork},
    {"fsync", kDisk},          {"fdatasync", kDisk},
    {"sync", kDisk},           {"syncfs", kDisk},
    {"msync", kDisk},          {"sync_file_range", kDisk},
    {"io_getevents", kDisk},   {"flock", kLock},
    {"futex_waitv", kIdle},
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
  // A runtime may build all its waits on conditions, and then the innermost frames say nothing.
  for (const RuntimeType* runtime : evidence.runtimes) {
    if (const Reason reason = runtime->StateOnFutex(evidence.user_functions)) return *reason;
  }
  const auto contains = [](auto name, auto text) { return name.find(text) != name.npos; };
  const std::string_view by_arguments = evidence.hint == WaitHint::kContendedFutex ? kLock : kIdle;
  return FirstMatch(evidence.user_functions, kFutexCallers, contains).value_or(by_arguments);
}

Reason ReasonOfHint(WaitHint hint) {
  switch (hint) {
    case WaitHint::kStopped:
      return kStopped;
    case WaitHint::kSocket:
      return kNetwork;
    case WaitHint::kPipe:
      return kPipe;
    case WaitHint::kFile:
    case WaitHint::kIoWait:
      return kDisk;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::string_view WaitReason(const WaitEvidence& evidence) {
  // A thread that was asleep when it was stopped still shows the system call that it will restart.
  if (IsStopped(evidence.kernel_functions)) return kStopped;
  if (const Reason reason = ReasonOfHint(evidence.hint)) return *reason;
  if (evidence.syscall == "futex") return FutexReason(evidence);
  if (const Reason reason = FirstMatch({&evidence.syscall, 1}, kWaitingSyscalls, std::equal_to())) {
    return *reason;
  }
  const auto starts_with = [](auto name, auto text) { return name.starts_with(text); };
  return FirstMatch(evidence.kernel_functions, kKernelWaits, starts_with).value_or(kOther);
}

}  // namespace everflame
