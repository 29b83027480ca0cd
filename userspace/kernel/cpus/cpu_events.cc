#include "userspace/kernel/cpus/cpu_events.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>

#include "userspace/base/clock.h"
#include "userspace/kernel/cpus/cpu_list.h"
#include "userspace/kernel/cpus/perf_event.h"

namespace everflame {

// ResourceExhausted means that the buffer was refused.
absl::Status CpuEvents::Add(int number) {
  perf_event_attr attributes{};
  attributes.config = timer_.period_ns != 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY;
  attributes.sample_period = timer_.period_ns;
  attributes.exclude_idle = 1;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  if (buffer_bytes_ != 0) MappingEventBuffer::AskForEvents(buffer_bytes_, attributes);
  Cpu cpu;
  ASSIGN_OR_RETURN(cpu.event, OpenSoftwareEvent(attributes, number));
  // The program returns 0, so the timer's samples stay out of the buffer.
  if (timer_.period_ns != 0 &&
      ioctl(cpu.event.get(), PERF_EVENT_IOC_SET_BPF, timer_.program_fd) != 0) {
    return Failure("cannot attach the sampler to CPU {} ({})", number,
                   std::generic_category().message(errno));
  }
  if (buffer_bytes_ != 0) {
    cpu.buffer = MappingEventBuffer::Map(cpu.event.get(), buffer_bytes_);
    epoll_event edges{.events = EPOLLIN | EPOLLET};
    if (!cpu.buffer || epoll_ctl(epoll_fd_, EPOLL_CTL_ADD, cpu.event.get(), &edges) != 0) {
      return absl::ResourceExhaustedError("no memory for a perf buffer");
    }
  }
  cpus_.emplace(number, std::move(cpu));
  return absl::OkStatus();
}

absl::Status CpuEvents::AddMissing(const std::vector<int>& wanted) {
  for (const int number : wanted) {
    if (cpus_.contains(number)) continue;
    if (absl::Status status = Add(number); !status.ok() && !absl::IsNotFound(status)) return status;
  }
  return absl::OkStatus();
}

// False once the CPU has been offline, which ends its events for good.
bool CpuEvents::StillRuns(Cpu& cpu) {
  std::array<uint64_t, 2> count_and_enabled_ns{};
  if (read(cpu.event.get(), count_and_enabled_ns.data(), sizeof(count_and_enabled_ns)) <= 0) {
    return false;
  }
  return std::exchange(cpu.enabled_ns, count_and_enabled_ns[1]) != count_and_enabled_ns[1];
}

absl::Status CpuEvents::Refresh(bool thorough, std::deque<MappingEvent>& events) {
  const std::vector<int> wanted = CpusToSample(chosen_);
  left_out_ = CpusWithout(OnlineCpus(), wanted);
  for (auto cpu = cpus_.begin(); cpu != cpus_.end();) {
    const bool stays =
        std::ranges::binary_search(wanted, cpu->first) && (!thorough || StillRuns(cpu->second));
    cpu = stays ? std::next(cpu) : cpus_.erase(cpu);
  }
  const bool adds = cpus_.size() < wanted.size();
  absl::Status status = AddMissing(wanted);
  // All CPUs start over, or the first ones would leave nothing for the rest.
  while (absl::IsResourceExhausted(status)) {
    cpus_.clear();
    buffer_bytes_ = buffer_bytes_ > kSmallestMappingBufferBytes ? buffer_bytes_ / 2 : 0;
    status = AddMissing(wanted);
  }
  const int64_t now_ns = MonotonicNs();
  if (adds) events.push_back({.kind = MappingEvent::Kind::kCpuAdded, .time_ns = now_ns});
  if (!left_out_.empty() || buffer_bytes_ == 0) {
    events.push_back({.kind = MappingEvent::Kind::kCpuUnwatched, .time_ns = now_ns});
  }
  return status;
}

void CpuEvents::SetPeriod(int64_t period_ns) {
  timer_.period_ns = period_ns;
  for (const auto& [number, cpu] : cpus_) ioctl(cpu.event.get(), PERF_EVENT_IOC_PERIOD, &period_ns);
}

void CpuEvents::MoveEventsTo(std::deque<MappingEvent>& events) {
  for (auto& [number, cpu] : cpus_) {
    if (cpu.buffer) cpu.buffer->MoveEventsTo(events);
  }
}

size_t CpuEvents::KernelBytes() const {
  constexpr size_t kBytesPerEvent = 3 << 10;  // With its file and its place in the epoll set.
  size_t bytes = 0;
  for (const auto& [number, cpu] : cpus_) {
    bytes += kBytesPerEvent + (cpu.buffer ? cpu.buffer->nonresident_bytes() : 0);
  }
  return bytes;
}

std::vector<Limitation> CpuEvents::Limitations() const {
  std::vector<Limitation> all;
  if (!left_out_.empty()) {
    all.push_back(
        {.subject = "CPUs left out",
         .detail = fmt::format("no on-CPU stacks are taken on {}CPU{} {}",
                               chosen_.empty() ? "the isolated " : "",
                               left_out_.size() == 1 ? "" : "s", FormatCpuList(left_out_)),
         .fix = fmt::format("--cpus {} samples every CPU", FormatCpuList(OnlineCpus())),
         .is_intended = true});
  }
  if (buffer_bytes_ != planned_buffer_bytes_) {
    all.push_back(
        {.subject = "locked memory",
         .detail = buffer_bytes_ == 0
                       ? "locked memory is used up, so mappings are read from /proc, and processes "
                         "that end within moments may lack names and callers"
                       : fmt::format("locked memory is short, so each CPU's buffer for mapping "
                                     "events has {} KiB instead of {}",
                                     buffer_bytes_ >> 10, planned_buffer_bytes_ >> 10),
         .fix = "raise 'ulimit -l' or kernel.perf_event_mlock_kb, or grant CAP_IPC_LOCK"});
  }
  return all;
}

}  // namespace everflame
