#pragma once

#include <memory>

#include "userspace/kernel/cpus/cpu_events.h"
#include "userspace/kernel/cpus/timer_periods.h"
#include "userspace/kernel/kernel_control.h"
#include "userspace/kernel/programs.h"
#include "userspace/kernel/record_ring.h"

namespace everflame {

// Everything that the kernel tells us, as one stream in which each record comes after the
// mappings that it needs. Only Wake() may be called from another thread.
class KernelSource final : public KernelControl {
 public:
  class Reader {
   public:
    virtual ~Reader() = default;
    virtual void OnRecord(const Record& record) = 0;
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

  bool HasPendingExec(pid_t pid) override;
  bool StillWaits(uint32_t ticket) const override { return programs_->StillWaits(ticket); }
  void SetBlindCopyBytes(size_t slot, size_t bytes) override {
    programs_->SetBlindCopyBytes(slot, bytes);
  }
  bool Exclude(const thread_identity& process) override { return programs_->Exclude(process); }
  void Readmit(const thread_identity& process) override { programs_->Readmit(process); }
  std::shared_ptr<const Uprobes::Attachment> AttachUprobes(Uprobes::Request request) override {
    return programs_->uprobes().Attach(std::move(request));
  }
  size_t CountUprobeAttachments() const override { return programs_->uprobes().attachments(); }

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
