#pragma once

#include <pthread.h>

#include <atomic>

#include "userspace/base/guarded_call.h"

namespace everflame {

// The system calls of one kernel thread, made so that another can take its place in mid-call.
struct CallAttempt {
  static constexpr int64_t kAbandoned = -2;  // Set by whoever takes over.
  static constexpr int64_t kReturned = -4;   // After that; the kernel thread has let go of this.

  // Gives the kernel's result, or -ETIMEDOUT in the thread that takes over.
  long Make();
  // Starts a kernel thread that is `thread` from now on, and returns from Make(). `launch_stack` is
  // needed for a moment only.
  static bool TakeOver(pthread_t thread, void* stack_pointer, std::span<uint64_t> launch_stack);

  SystemCall call{};
  std::atomic<int64_t> state = 0;  // Counts up, and is odd during a call.
  void* stack_pointer = nullptr;
  long late_result = 0;
};

}  // namespace everflame
