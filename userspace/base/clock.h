#pragma once

#include <cstdint>
#include <ctime>

namespace everflame {

constexpr int64_t kMicrosecond = 1'000;
constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kSecond = 1'000'000'000;

inline int64_t ReadClockNs(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

// The clock of the kernel's records.
inline int64_t MonotonicNs() { return ReadClockNs(CLOCK_MONOTONIC); }
inline int64_t UnixNs() { return ReadClockNs(CLOCK_REALTIME); }

inline double ToSeconds(int64_t ns) { return static_cast<double>(ns) / kSecond; }

}  // namespace everflame
