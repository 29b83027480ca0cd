#include <linux/futex.h>
#include <sys/syscall.h>

#include "userspace/collector/record/native_mutex.h"

namespace everflame {
namespace {

constexpr uint32_t kContended = 2;
constexpr uint32_t kContendedForWriting = 3;

// As on all 64-bit machines.
struct GlibcMutex {
  uint32_t lock, count, owner, users, kind, spins;
  uint64_t previous, next;
};
struct MuslMutex {
  uint32_t type, lock, waiters;
};

uint32_t OwnerOf(const GlibcMutex& mutex, const FutexWait& wait) {
  constexpr uint32_t kRecursive = 1, kTypes = 3, kRobust = 16, kInherits = 32;
  constexpr uint32_t kSharingAndElision = 128 | 256 | 512;
  if ((mutex.kind & ~(kTypes | kRobust | kInherits | kSharingAndElision)) != 0 ||
      mutex.users == 0 || ((mutex.kind & kInherits) != 0) != wait.inherits_priority) {
    return 0;
  }
  // These have it twice, since the kernel must find it in the futex.
  if ((mutex.kind & (kRobust | kInherits)) != 0) {
    return (mutex.lock & FUTEX_TID_MASK) == mutex.owner ? mutex.owner : 0;
  }
  const bool counts = (mutex.kind & kTypes) == kRecursive;
  const bool is_sound = wait.expected == kContended && (mutex.lock == 1 || mutex.lock == 2) &&
                        (mutex.count != 0) == counts && mutex.previous == 0 && mutex.next == 0;
  return is_sound ? mutex.owner : 0;
}

// One of the default type has no owner.
uint32_t OwnerOf(const MuslMutex& mutex, const FutexWait& wait) {
  constexpr uint32_t kTypes = 15, kShared = 128;
  const bool is_sound =
      (mutex.type & kTypes) != 0 && (mutex.type & ~(kTypes | kShared)) == 0 &&
      (wait.inherits_priority || (mutex.waiters != 0 && wait.expected > INT32_MAX));
  return is_sound ? mutex.lock & FUTEX_TID_MASK : 0;
}

}  // namespace

std::optional<FutexWait> FutexWait::Of(const Record& record, WaitHint hint) {
  if (record.syscall != SYS_futex || record.Has(FLAG_COMPAT_SYSCALL) ||
      record.wait.blocked_ns == 0) {
    return std::nullopt;
  }
  const auto flags = static_cast<int>(record.registers.SyscallArgument(1));
  const int operation = flags & FUTEX_CMD_MASK;
  const auto expected = static_cast<uint32_t>(record.registers.SyscallArgument(2));
  // Robust mutexes, and all of musl's, set this bit beside the owner. Others wait for -1.
  const bool has_waiters_bit =
      operation == FUTEX_WAIT && (expected & ~FUTEX_TID_MASK) == FUTEX_WAITERS;
  const bool is_surely_lock = hint == WaitHint::kContendedFutex || has_waiters_bit;
  // Timed mutexes and read-write locks.
  const bool may_be_lock = operation == FUTEX_WAIT_BITSET &&
                           (expected == kContended || expected == kContendedForWriting ||
                            (expected & ~FUTEX_TID_MASK) == FUTEX_WAITERS);
  if (!is_surely_lock && !may_be_lock) return std::nullopt;
  return FutexWait{.is_surely_lock = is_surely_lock,
                   .is_timed = record.registers.SyscallArgument(3) != 0,
                   .inherits_priority = operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2,
                   .may_cross_namespaces =
                       (flags & FUTEX_PRIVATE_FLAG) == 0 && record.who.inner_pid != record.who.pid,
                   .expected = expected,
                   .address = record.registers.SyscallArgument(0)};
}

uint32_t ReadMutexOwner(const ProcessMemory& memory, const FutexWait& wait) {
  if (wait.address % alignof(GlibcMutex) == 0) {
    const auto mutex = memory.Read<GlibcMutex>(wait.address);
    return mutex ? OwnerOf(*mutex, wait) : 0;
  }
  const auto mutex = memory.Read<MuslMutex>(wait.address - offsetof(MuslMutex, lock));
  return mutex ? OwnerOf(*mutex, wait) : 0;
}

}  // namespace everflame
