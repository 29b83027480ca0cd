#pragma once

#include <array>
#include <cstring>
#include <string>

#include "userspace/targets/process_labels.h"

namespace everflame {

// What the registers and the kernel say about a wait, before any frame has a name.
enum class WaitHint : uint8_t {
  kNone,
  kContendedFutex,
  kSocket,
  kPipe,
  kFile,
  kIoWait,
  kStopped,
};

// Everything that tells one of a thread's samples from another.
struct SampleKey {
  std::string_view ThreadName() const {
    return thread ? thread->name
                  : std::string_view(thread_name.data(), strnlen(thread_name.data(), 16));
  }

  // Both are null where no stack was seen.
  StackPtr user;    // Null in a kernel thread.
  StackPtr kernel;  // Null in user mode.
  std::array<char, 16> thread_name{};
  std::shared_ptr<const ThreadLabels> thread;  // May be null.
  uint64_t image = 0;                          // Which of the programs that the process has run.
  int32_t syscall = -1;
  bool compat_syscall = false;
  bool from_scheduler = false;  // The kernel stack ends in our own hook.
  WaitHint hint = WaitHint::kNone;
  PauseOverlap pause;
  SampleLabels labels;

  bool operator==(const SampleKey&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const SampleKey& key) {
    return Hash::combine(std::move(hash), key.user.get(), key.kernel.get(), key.syscall, key.image,
                         key.labels);
  }
};

// Each becomes a sample of its own in a profile.
enum class TimePart : uint8_t { kCpu, kBlocked, kRunQueue, kThrottled, kInterrupt };
inline constexpr std::array kTimeParts = {TimePart::kCpu, TimePart::kBlocked, TimePart::kRunQueue,
                                          TimePart::kThrottled, TimePart::kInterrupt};

// A session that does not keep all moments keeps those of waits from this length on.
constexpr int64_t kShortestKeptWaitNs = 20'000'000;

// As Profile::Moment, on the monotonic clock.
struct RawMoment {
  TimePart part = TimePart::kCpu;
  bool is_measured = false;  // Its weight is no estimate.
  int64_t start_ns = 0;
  int64_t length_ns = 0;
  int64_t weight = 0;
};

struct RawSample {
  static constexpr int64_t RawSample::* FieldOf(TimePart part) {
    return std::array{&RawSample::cpu_ns, &RawSample::blocked_ns, &RawSample::runqueue_ns,
                      &RawSample::throttled_ns,
                      &RawSample::interrupt_ns}[static_cast<size_t>(part)];
  }

  void AddAmountsOf(const RawSample& other) {
    for (const TimePart part : kTimeParts) this->*FieldOf(part) += other.*FieldOf(part);
    ticks += other.ticks;
    amount += other.amount;
    moments.insert(moments.end(), other.moments.begin(), other.moments.end());
  }

  SampleKey key;
  SharedProcessLabels process;
  pid_t tid = 0;        // 0 for a pool of threads.
  uint32_t stacks = 0;  // How many of the kernel's samples are in it.
  int64_t ticks = 0;
  int64_t cpu_ns = 0;
  int64_t blocked_ns = 0;
  int64_t runqueue_ns = 0;  // Without throttled_ns.
  int64_t throttled_ns = 0;
  int64_t interrupt_ns = 0;
  // What is not the thread's own time, such as allocated bytes, or the time of a `waiter`.
  int64_t amount = 0;
  std::string_view amount_type;
  TimePart amount_part = TimePart::kCpu;  // What the thread was doing meanwhile.
  std::shared_ptr<const RawSample> waiter;
  std::vector<RawMoment> moments;
};

// What the runtimes of one process said as a batch ended.
struct ProcessReport {
  uint64_t image = 0;
  SharedProcessLabels process;
  int64_t duration_ns = 0;  // The part of the batch in which the process lived.
  RuntimeReport content;
};

// The samples between two sweeps, unwound but not yet symbolized.
struct RawBatch {
  int64_t start_unix_ns = 0;
  int64_t duration_ns = 0;
  int64_t monotonic_epoch_unix_ns = 0;
  std::vector<RawSample> samples;
  std::vector<ProcessReport> reports;  // Oldest first.
  // Of finished programs. They close once this is symbolized.
  std::vector<SharedDescriptor> open_files;
  size_t bytes = 0;
};

inline uint64_t CountStacks(const RawBatch& raw) {
  uint64_t count = 0;
  for (const RawSample& sample : raw.samples) count += sample.stacks;
  return count;
}

// Adds the samples whose stack lacks its root to `counts`, by reason.
template <typename Counts>
void CountTruncated(const RawBatch& raw, Counts& counts) {
  for (const RawSample& sample : raw.samples) {
    const Stack* stack = sample.key.user.get();
    if (stack != nullptr && stack->truncated() && sample.stacks != 0) {
      counts[typename Counts::key_type(ReasonOf(stack->end))] += sample.stacks;
    }
  }
}

}  // namespace everflame
