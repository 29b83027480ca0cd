#pragma once

#include <array>
#include <cstring>
#include <string>

#include "userspace/collector/record/stack.h"
#include "userspace/metadata/kubernetes/pod_directory.h"
#include "userspace/runtime/hotspot/probes/pause_log.h"
#include "userspace/runtime/jit/perf_map.h"
#include "userspace/telemetry/runtime_usage.h"
#include "userspace/telemetry/session_stats.h"

namespace everflame {

// What a process's samples are labelled with.
struct ProcessLabels {
  pid_t pid = 0;
  std::string name;
  std::string service;
  std::string_view runtime;
  PodClaim claim;
  PodLabels pod;  // ProcessFilter adds these.

  bool operator==(const ProcessLabels&) const = default;
};

// What a runtime says about one of its threads.
struct ThreadLabels {
  std::string name;
  std::string_view activity;

  bool operator==(const ThreadLabels&) const = default;
};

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
  bool after_wait = false;  // The kernel stack ends in our own hook.
  WaitHint hint = WaitHint::kNone;
  hotspot::PauseOverlap pause;

  bool operator==(const SampleKey&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const SampleKey& situation) {
    return Hash::combine(std::move(hash), situation.user.get(), situation.kernel.get(),
                         situation.syscall, situation.image);
  }
};

struct RawSample {
  void AddAmountsOf(const RawSample& other) {
    for (const auto amount :
         {&RawSample::ticks, &RawSample::cpu_ns, &RawSample::blocked_ns, &RawSample::runqueue_ns,
          &RawSample::interrupt_ns, &RawSample::allocated_bytes}) {
      this->*amount += other.*amount;
    }
  }

  SampleKey situation;
  std::shared_ptr<const ProcessLabels> process;
  pid_t tid = 0;        // 0 for a pool of threads.
  uint32_t stacks = 0;  // How many of the kernel's samples are in it.
  int64_t ticks = 0;
  int64_t cpu_ns = 0;
  int64_t blocked_ns = 0;
  int64_t runqueue_ns = 0;
  int64_t interrupt_ns = 0;
  int64_t allocated_bytes = 0;
  std::shared_ptr<const std::string> allocated_class;  // May be null.
};

// Generated code that no perf map had named when it was sampled.
struct UnnamedCode final : Code {
  explicit UnnamedCode(std::shared_ptr<PerfMap> perf_map)
      : Code(Kind::kGenerated), map(std::move(perf_map)) {}

  // May be null. It belongs to the draining thread until that has stopped.
  std::shared_ptr<PerfMap> map;
};

// The samples between two sweeps, unwound but not yet named.
struct RawProfile {
  int64_t start_unix_ns = 0;
  int64_t duration_ns = 0;
  std::vector<RawSample> samples;
  std::vector<RuntimeUsage> usage;
  std::vector<SharedDescriptor> open_files;  // Of finished programs. They close once this is named.
  size_t bytes = 0;
};

inline uint64_t CountStacks(const RawProfile& raw) {
  uint64_t count = 0;
  for (const RawSample& sample : raw.samples) count += sample.stacks;
  return count;
}

// Adds the samples whose stack lacks its root to `counts`, by reason.
inline void CountTruncated(const RawProfile& raw, SessionStats::Counts& counts) {
  for (const RawSample& sample : raw.samples) {
    const Stack* stack = sample.situation.user.get();
    if (stack != nullptr && stack->truncated() && sample.stacks != 0) {
      counts[ReasonOf(stack->end)] += sample.stacks;
    }
  }
}

}  // namespace everflame
