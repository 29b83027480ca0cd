#pragma once

#include <absl/container/node_hash_map.h>

#include "userspace/collector/jvm_probes.h"
#include "userspace/collector/jvm_thread.h"
#include "userspace/collector/process_gate.h"
#include "userspace/collector/process_table.h"
#include "userspace/collector/thread_ledger.h"
#include "userspace/kernel/kernel_source.h"

namespace everflame {

struct RecorderOptions {
  size_t max_depth = 1024;
  size_t max_open_files = 256;
  size_t max_rule_bytes = 128 << 20;
  size_t max_java_bytes = 256 << 20;
  PerfMapLimits perf_map_limits;
  JvmProbeOptions jvm_probes;
  ProcessRules rules;
};

// Turns the kernel's records into a RawProfile: unwinds each stack at once, and books its time.
class Recorder final : public KernelSource::Reader {
 public:
  // What has happened since the last TakeActivity().
  struct Activity {
    uint64_t wait_samples = 0;
    bool saw_fleeting_code = false;
    bool saw_java = false;
  };

  // `programs` is needed only if the options ask for probes or have rules.
  Recorder(const RecorderOptions& options, std::function<bool(pid_t)> has_pending_exec,
           Programs* programs = nullptr);

  void ExpectCommand(pid_t pid) { processes_.Expect(pid); }
  void SetRates(SamplingRates rates) { rates_ = rates; }
  void IgnoreNewThreads(bool ignore) { ignores_new_threads_ = ignore; }
  void ReleaseCaches(Pressure pressure) { processes_.ReleaseCaches(pressure); }
  // One batch can take seconds, so `review` is called every few records. It may use the above.
  void ReviewWith(std::function<void()> review) { review_ = std::move(review); }

  void OnRecord(const RecordView& view) override;
  void OnMappingEvent(const MappingEvent& event) override { processes_.OnMappingEvent(event); }
  Activity TakeActivity();

  // Ends a period, after a sweep that began at `sweep_start_ns`. The last one also takes the
  // samples that came after their thread's checkpoint.
  RawProfile TakeProfile(int64_t sweep_start_ns, bool is_last);

  // Roughly the memory that TakeProfile() would free.
  size_t PendingBytes() const;
  void FillIn(Health& health) const;

 private:
  struct Thread {
    ThreadLedger ledger;
    pid_t tid = 0;
    JvmThread java;
    std::vector<std::shared_ptr<ProcessImage>> images;  // Those that its samples may refer to.
    std::optional<Situation> swept;                     // For FLAG_SAME_STACK.
    std::optional<Situation> parting;                   // For FLAG_PARTING.
    int64_t checkpoint_ns = 0;
    bool exited = false;
  };

  bool Admit(const RecordView& view, const std::shared_ptr<ProcessImage>& image);
  Thread& ThreadFor(const RecordView& view, const std::shared_ptr<ProcessImage>& image);
  Situation Capture(const RecordView& view, ProcessImage& image, const Thread& thread);
  StackPtr WalkUserStack(const RecordView& view, ProcessImage& image);
  StackPtr InternKernelStack(const RecordView& view);
  void OnCheckpoint(const RecordView& view, ProcessImage& image, Thread& thread);
  void OnAllocation(const RecordView& view, ProcessImage& image, const Thread& thread);
  void RelabelEarlyJvmSamples();
  ThreadLedger::Output OutputOf(const Thread& thread);

  const size_t max_depth_;
  ImageContext context_;
  ProcessTable processes_;
  ProcessGate gate_;
  JvmProbes jvm_probes_;
  absl::node_hash_map<uint64_t, Thread> threads_;
  SamplingRates rates_;

  const std::shared_ptr<const Code> kernel_ = std::make_shared<Code>(Code::Kind::kKernel);
  StackInterner stacks_;
  std::vector<Frame> frames_;
  RawProfile profile_;
  size_t new_samples_ = 0;
  size_t new_threads_ = 0;
  int64_t last_sweep_ns_ = 0;

  std::function<void()> review_;
  uint64_t records_ = 0;
  bool ignores_new_threads_ = false;
  uint64_t ignored_samples_ = 0;
  uint64_t stray_samples_ = 0;  // Of another process's probe, or of a thread that had ended.
  uint64_t wait_samples_ = 0;
};

}  // namespace everflame
