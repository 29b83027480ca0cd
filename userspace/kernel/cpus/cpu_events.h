#pragma once

#include <map>

#include "userspace/kernel/cpus/mapping_events.h"
#include "userspace/kernel/limitation.h"
#include "userspace/kernel/options.h"

namespace everflame {

// One perf event on each sampled CPU: its timer runs the sampler, and its buffer receives the
// mapping events. Every call on an event interrupts its CPU, so the other CPUs have none.
class CpuEvents {
 public:
  struct Timer {
    int program_fd = -1;
    int64_t period_ns = 0;  // 0 without on-CPU sampling.
  };

  // `epoll_fd` is told of buffers that fill up.
  CpuEvents(const KernelOptions& options, Timer timer, int epoll_fd)
      : chosen_(options.cpus),
        timer_(timer),
        epoll_fd_(epoll_fd),
        planned_buffer_bytes_(options.mapping_buffer_bytes),
        buffer_bytes_(options.mapping_buffer_bytes) {}

  // Follows CPUs that went offline or came back. A thorough check interrupts each sampled CPU, and
  // also finds those that did both since the last one. Gaps in the reports are added to `events`.
  absl::Status Refresh(bool thorough, std::deque<MappingEvent>& events);
  void SetPeriod(int64_t period_ns);
  void MoveEventsTo(std::deque<MappingEvent>& events);

  size_t size() const { return cpus_.size(); }
  // What the kernel holds for them, and does not count as resident in this process.
  size_t KernelBytes() const;
  std::vector<Limitation> Limitations() const;

 private:
  struct Cpu {
    Descriptor event;
    std::optional<MappingEventBuffer> buffer;
    uint64_t enabled_ns = 0;
  };

  absl::Status Add(int number);
  absl::Status AddMissing(const std::vector<int>& wanted);
  static bool StillRuns(Cpu& cpu);

  const std::vector<int> chosen_;
  Timer timer_;
  const int epoll_fd_;
  const size_t planned_buffer_bytes_;
  size_t buffer_bytes_;  // 0 if locked memory allows none.
  std::map<int, Cpu> cpus_;
  std::vector<int> left_out_;
};

}  // namespace everflame
