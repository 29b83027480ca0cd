#pragma once

#include <poll.h>

#include <cstdint>
#include <vector>

#include "userspace/os/own_process.h"

namespace everflame {

// Waits for what can end a recording: a signal, or the exit of all the listed processes.
class EndWatcher {
 public:
  enum class Event { kNothing, kAllExited, kSignal, kTerminalSignal };

  EndWatcher(StopSignals& signals, const std::vector<pid_t>& pids);

  // A negative timeout is none.
  Event Wait(int64_t timeout_ns);

 private:
  StopSignals& signals_;
  const bool has_processes_;
  std::vector<Descriptor> processes_;
  std::vector<pollfd> polled_;  // The signals, then the processes that still run.
};

}  // namespace everflame
