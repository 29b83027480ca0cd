#pragma once

#include <map>
#include <memory>

#include "userspace/kernel/mapping_events.h"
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

  const KernelFeatures& features() const { return features_; }
  Programs& programs() { return *programs_; }

  // Sleeps until a buffer fills up, a program is started, Wake() is called or the time is over.
  void Wait(int64_t timeout_ns);
  void Wake();

  void Drain(Reader& reader);
  absl::Status Sweep(bool take_stacks, Reader& reader);

  // Follows CPUs that went offline or came back. A thorough check interrupts every CPU, and also
  // finds those that did both since the last one.
  absl::Status RefreshCpus(bool thorough);
  void SetSamplePeriod(int64_t period_ns);

  // Whether the process has called exec since the last event that the reader was given.
  bool HasPendingExec(pid_t pid);

 private:
  struct Cpu {
    MappingEventBuffer mappings;
    Descriptor timer;
  };

  KernelSource(KernelFeatures features, std::unique_ptr<Programs> programs, RecordRing ring,
               int64_t period_ns);

  absl::Status AddCpu(int number);
  absl::Status Watch(int fd);
  void FetchMappingEvents();
  void DeliverMappingEvents(int64_t until_ns, Reader& reader);

  KernelFeatures features_;
  std::unique_ptr<Programs> programs_;
  RecordRing ring_;
  int64_t period_ns_;  // 0 without on-CPU sampling.
  Descriptor epoll_;
  Descriptor wake_;
  std::map<int, Cpu> cpus_;
  std::deque<MappingEvent> mapping_events_;  // By time. Each drain leaves only the newest.
  int64_t fetched_at_ns_ = 0;
};

}  // namespace everflame
