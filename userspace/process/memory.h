#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace everflame {

// Reads a running process without stopping it. What is read may be torn, stale or hostile.
class ProcessMemory {
 public:
  struct Range {
    uint64_t address = 0;
    size_t size = 0;
  };

  explicit ProcessMemory(pid_t pid) : pid_(pid), thread_(pid) {}

  // Another way in, for when the main thread has exited.
  void SetLiveThread(pid_t thread) { thread_ = thread; }

  // Fills `out` as far as the memory goes, and returns the number of bytes read.
  size_t ReadSome(uint64_t address, std::span<uint8_t> out) const;
  bool ReadAll(uint64_t address, std::span<uint8_t> out) const {
    return ReadSome(address, out) == out.size();
  }
  // The same for many ranges, end to end, in few system calls. Nothing if the process is gone.
  std::optional<size_t> ReadRanges(std::span<const Range> ranges, std::span<uint8_t> out) const;

  template <typename T>
  std::optional<T> Read(uint64_t address) const {
    T value{};
    if (!ReadAll(address, {reinterpret_cast<uint8_t*>(&value), sizeof(T)})) return std::nullopt;
    return value;
  }

  // Nothing unless a NUL follows within `max_length` bytes.
  std::optional<std::string> ReadString(uint64_t address, size_t max_length) const;

 private:
  pid_t pid_;
  pid_t thread_;
};

}  // namespace everflame
