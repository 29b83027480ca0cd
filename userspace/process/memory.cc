#include "userspace/process/memory.h"

#include <sys/uio.h>

namespace everflame {

size_t ReadProcessMemory(pid_t pid, uint64_t address, std::span<uint8_t> out) {
  const iovec local{.iov_base = out.data(), .iov_len = out.size()};
  const iovec remote{.iov_base = reinterpret_cast<void*>(address), .iov_len = out.size()};
  const ssize_t count = process_vm_readv(pid, &local, 1, &remote, 1, 0);
  return count < 0 ? 0 : count;
}

}  // namespace everflame
