#include "userspace/process/memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>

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
    const iovec local{.iov_base = out.data() + done,
                      .iov_len = std::min(wanted, out.size() - done)};
    ssize_t bytes = process_vm_readv(pid_, &local, 1, remote.data(), count, 0);
    if (bytes < 0 && errno == ESRCH && thread_ != pid_) {
      bytes = process_vm_readv(thread_, &local, 1, remote.data(), count, 0);
    }
    if (bytes < 0) return errno == EFAULT ? std::optional(done) : std::nullopt;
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
