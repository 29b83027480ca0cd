#pragma once

#include "userspace/collector/record/raw_batch.h"
#include "userspace/kernel/record.h"

namespace everflame {

// A wait on a futex whose arguments are like those of a lock.
struct FutexWait {
  static std::optional<FutexWait> Of(const Record& record, WaitHint hint);

  // Whether only a lock waits so. Conditions and semaphores can pass for the others.
  bool is_surely_lock = false;
  bool is_timed = false;
  bool inherits_priority = false;
  // Its owner may be in another process, whose tids we cannot tell from this one's.
  bool may_cross_namespaces = false;
  uint32_t expected = 0;
  uint64_t address = 0;
};

// The tid that a mutex of glibc or musl has for its owner. 0 if the futex is in no such mutex, or
// that has none.
uint32_t ReadMutexOwner(const ProcessMemory& memory, const FutexWait& wait);

}  // namespace everflame
