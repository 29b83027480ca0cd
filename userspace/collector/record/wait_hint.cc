#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "userspace/collector/record/wait_hint.h"

namespace everflame {
namespace {

// Locks of glibc and Go wait for the value 2, "locked with waiters". Conditions wait for a
// counter, which glibc does with another operation.
bool IsContendedFutex(const Record& record) {
  const auto operation = static_cast<int>(record.registers.SyscallArgument(1)) & FUTEX_CMD_MASK;
  const auto expected = static_cast<uint32_t>(record.registers.SyscallArgument(2));
  return operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2 ||
         (operation == FUTEX_WAIT && expected == 2);
}

bool TakesDescriptorFirst(int syscall) {
  switch (syscall) {
    case SYS_read:
    case SYS_write:
    case SYS_readv:
    case SYS_writev:
    case SYS_pread64:
    case SYS_pwrite64:
    case SYS_preadv:
    case SYS_pwritev:
    case SYS_preadv2:
    case SYS_pwritev2:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_tee:
    case SYS_vmsplice:
      return true;
    default:
      return false;
  }
}

}  // namespace

bool MayBeRustLock(const Record& record) {
  constexpr uint32_t kParked = UINT32_MAX;  // Channels spin too, and then park.
  return record.syscall == SYS_futex && !record.Has(FLAG_COMPAT_SYSCALL) &&
         static_cast<int>(record.registers.SyscallArgument(1)) == FUTEX_WAIT_BITSET_PRIVATE &&
         static_cast<uint32_t>(record.registers.SyscallArgument(2)) != kParked &&
         record.registers.SyscallArgument(3) == 0;
}

bool ReadsAcceptedSocket(const Record& record) {
  constexpr std::array kReads = {SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg};
  return (record.file_mode & MODE_ACCEPTED) != 0 && !record.Has(FLAG_COMPAT_SYSCALL) &&
         std::ranges::count(kReads, record.syscall) != 0;
}

WaitHint HintOfWait(const Record& record) {
  if (record.Has(FLAG_STOPPED)) return WaitHint::kStopped;
  if (record.Has(FLAG_IO_WAIT)) return WaitHint::kIoWait;
  if (record.Has(FLAG_COMPAT_SYSCALL)) return WaitHint::kNone;
  if (record.syscall == SYS_futex && IsContendedFutex(record)) return WaitHint::kContendedFutex;
  if (!TakesDescriptorFirst(record.syscall)) return WaitHint::kNone;
  if (S_ISSOCK(record.file_mode)) return WaitHint::kSocket;
  if (S_ISFIFO(record.file_mode)) return WaitHint::kPipe;
  const bool on_storage = S_ISREG(record.file_mode) || S_ISBLK(record.file_mode);
  return on_storage && record.Has(FLAG_UNINTERRUPTIBLE) ? WaitHint::kFile : WaitHint::kNone;
}

}  // namespace everflame
