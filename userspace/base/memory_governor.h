#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "userspace/base/clock.h"
#include "userspace/base/status.h"
#include "userspace/base/token_bucket.h"

namespace everflame {

// What is being given up to stay within the limit. Each step includes those before it.
enum class Pressure : uint8_t { kNone, kCaches, kRequests, kRate, kSamples };

// Compares the memory that this process really uses with its limit. Fixed budgets bound each part,
// but cannot all be spent at once; whatever can give way or is about to grow asks here. Any thread
// may call it.
class MemoryGovernor {
 public:
  using Sheds = std::map<std::string_view, uint64_t>;
  using Reservation = std::shared_ptr<void>;  // It ends with its last copy.

  // `measure` gives the resident memory.
  MemoryGovernor(size_t limit_bytes, std::function<size_t()> measure);

  size_t limit_bytes() const { return limit_bytes_; }
  // For memory that the kernel holds for us, and that is not resident in this process.
  void AddKernelBytes(int64_t bytes) { kernel_bytes_ += bytes; }
  size_t UsedBytes() const { return measure_() + kernel_bytes_; }

  // Cheap enough to ask after each batch of samples.
  Pressure Review();
  // How much more can be used before `step` begins.
  size_t RoomBefore(Pressure step) const;
  // For work that a client asked for, which gives way before the continuous profile does. A refusal
  // is counted under `what`.
  absl::Status Admit(std::string_view what, size_t bytes);
  // Such work grows faster than it can be measured, so each burst of it says first what it may
  // take, and waits until that fits beside the others or it is alone. Hold only one at a time.
  Reservation Reserve(size_t bytes);

  // `what` is "dwarf", "caches", "captures", "queries", "rate" or "samples".
  void CountShed(std::string_view what);
  Sheds sheds() const;

 private:
  size_t Threshold(Pressure step) const;
  Pressure StepAt(size_t used_bytes) const;

  const size_t limit_bytes_;
  const std::function<size_t()> measure_;
  std::atomic<int64_t> kernel_bytes_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable released_;
  size_t reserved_bytes_ = 0;
  Pressure pressure_ = Pressure::kNone;
  Pressure announced_ = Pressure::kNone;
  TokenBucket reviews_{20 * kMillisecond};
  TokenBucket trims_{kSecond};
  int64_t announced_until_ns_ = 0;
  Sheds sheds_ = {{"dwarf", 0},   {"caches", 0}, {"captures", 0},
                  {"queries", 0}, {"rate", 0},   {"samples", 0}};
};

// This process's, which includes the ring and the other kernel buffers that it maps.
size_t ResidentBytes();

}  // namespace everflame
