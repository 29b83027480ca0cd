#include "userspace/process/memory.h"

#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "userspace/base/guarded_call.h"

namespace everflame {

std::optional<size_t> ProcessMemory::ReadRanges(std::span<const Range> ranges,
                                                std::span<uint8_t> out) const {
  std::array<iovec, 128> remote;
  size_t done = 0;
  while (!ranges.empty()) {
    const size_t count = std::min(ranges.size(), remote.size());
    size_t wanted = 0;
    for (size_t i = 0; i < count; ++i) {
      remote[i] = {.iov_base = reinterpret_cast<void*>(ranges[i].address),
                   .iov_len = ranges[i].size};
      wanted += ranges[i].size;
    }
    const std::span<uint8_t> buffer = CallBuffer(std::min(wanted, out.size() - done));
    const iovec local{.iov_base = buffer.data(), .iov_len = buffer.size()};
    const auto read = [&](pid_t thread) {
      return GuardedCall({CallSubject::Kind::kProcess, thread}, SYS_process_vm_readv, thread,
                         &local, 1, remote.data(), count, 0);
    };
    ssize_t bytes = read(pid_);
    if (bytes < 0 && errno == ESRCH && thread_ != pid_) bytes = read(thread_);
    if (bytes < 0) return errno == EFAULT ? std::optional(done) : std::nullopt;
    std::copy_n(buffer.data(), bytes, out.data() + done);
    done += bytes;
    if (static_cast<size_t>(bytes) < wanted) break;
    ranges = ranges.subspan(count);
  }
  return done;
}

size_t ProcessMemory::ReadSome(uint64_t address, std::span<uint8_t> out) const {
  const Range range{.address = address, .size = out.size()};
  return ReadRanges({&range, 1}, out).value_or(0);
}

std::optional<std::string> ProcessMemory::ReadString(uint64_t address, size_t max_length) const {
  std::string text(max_length + 1, '\0');
  text.resize(ReadSome(address, {reinterpret_cast<uint8_t*>(text.data()), text.size()}));
  const size_t length = text.find('\0');
  if (length == std::string::npos) return std::nullopt;
  return text.substr(0, length);
}

}  // namespace everflame
