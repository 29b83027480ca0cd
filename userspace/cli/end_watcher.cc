#include "userspace/cli/end_watcher.h"

#include <sys/syscall.h>

#include <cerrno>

#include "userspace/base/clock.h"

namespace everflame {

EndWatcher::EndWatcher(StopSignals& signals, const std::vector<pid_t>& pids)
    : signals_(signals), has_processes_(!pids.empty()) {
  polled_.push_back({.fd = signals.fd(), .events = POLLIN});
  for (const pid_t pid : pids) {
    Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
    // One that cannot be watched counts as running: poll skips a negative descriptor.
    if (!process && errno == ESRCH) continue;
    polled_.push_back({.fd = process.get(), .events = POLLIN});
    processes_.push_back(std::move(process));
  }
}

EndWatcher::Event EndWatcher::Wait(int64_t timeout_ns) {
  const auto all_exited = [&] { return has_processes_ && polled_.size() == 1; };
  if (all_exited()) return Event::kAllExited;
  const timespec timeout{.tv_sec = timeout_ns / kSecond, .tv_nsec = timeout_ns % kSecond};
  if (ppoll(polled_.data(), polled_.size(), timeout_ns < 0 ? nullptr : &timeout, nullptr) <= 0) {
    return Event::kNothing;
  }
  if (polled_[0].revents != 0) {
    return signals_.Take().from_terminal ? Event::kTerminalSignal : Event::kSignal;
  }
  std::erase_if(polled_, [](const pollfd& process) { return process.revents != 0; });
  return all_exited() ? Event::kAllExited : Event::kNothing;
}

}  // namespace everflame
