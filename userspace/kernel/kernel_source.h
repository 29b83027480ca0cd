#pragma once

#include <memory>

#include "userspace/kernel/cpus/cpu_events.h"
#include "userspace/kernel/cpus/timer_periods.h"
#include "userspace/kernel/programs.h"
#include "userspace/kernel/record_ring.h"

namespace everflame {

// Everything that the kernel tells us, as one stream in which each record comes after the
// mappings that it needs. Only Wake() may be called from another thread.
class KernelSource {
 public:
  class Reader {
   public:
    virtual ~Reader() = default;
    virtual void OnRecord(const RecordView& view) = 0;
    virtual void OnMappingEvent(const MappingEvent& event) = 0;
  };

  static absl::StatusOr<std::unique_ptr<KernelSource>> Open(const KernelOptions& options);

  const KernelFeatures& features() const { return programs_->features(); }
  Programs& programs() { return *programs_; }
  size_t sampled_cpus() const { return cpus_.size(); }
  std::vector<Limitation> Limitations() const;
  // What the CPUs' events and the exclusions take beside this process's resident memory.
  size_t KernelBytes() const { return cpus_.KernelBytes() + programs_->ExclusionBytes(); }

  // Sleeps until a buffer fills up, a program is started, Wake() is called or the time is over.
  void Wait(int64_t timeout_ns);
  void Wake();

  void Drain(Reader& reader);
  absl::Status Sweep(sweep_depth depth, Reader& reader);

  // Follows CPUs that went offline or came back. A thorough check interrupts each sampled CPU,
  // and also finds those that did both since the last one.
  absl::Status RefreshCpus(bool thorough);
  // Call it often, also with the same mean: the timers' real period changes from time to time.
  void SetSamplePeriod(int64_t mean_ns);

  // Whether the process has called exec since the last event that the reader was given.
  bool HasPendingExec(pid_t pid);

 private:
  KernelSource(const KernelOptions& options, std::unique_ptr<Programs> programs, RecordRing ring);

  absl::Status Watch(int fd);
  void FetchMappingEvents();
  void DeliverMappingEvents(int64_t until_ns, Reader& reader);

  std::unique_ptr<Programs> programs_;
  RecordRing ring_;
  std::optional<TimerPeriods> periods_;  // Nothing without on-CPU sampling.
  Descriptor epoll_;
  Descriptor wake_;
  CpuEvents cpus_;
  std::deque<MappingEvent> mapping_events_;  // By time. Each drain leaves only the newest.
  int64_t fetched_at_ns_ = 0;
};

}  // namespace everflame
