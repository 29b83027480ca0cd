#pragma once

#include <absl/container/node_hash_map.h>

#include "userspace/collector/record/jvm_probes.h"
#include "userspace/collector/record/stack_walker.h"
#include "userspace/collector/record/thread_pools.h"
#include "userspace/collector/record/tracked_thread.h"
#include "userspace/kernel/kernel_source.h"
#include "userspace/targets/process_filter.h"
#include "userspace/targets/process_table.h"

namespace everflame {

struct RecorderOptions {
  size_t max_depth = 1024;
  size_t max_open_files = 256;
  size_t max_rule_bytes = 128 << 20;
  size_t max_java_bytes = 256 << 20;
  size_t max_idle_samples = SIZE_MAX;  // In a period; more are pooled.
  bool all_cpus_sampled = true;
  PerfMapLimits perf_map_limits;
  JvmProbeOptions jvm_probes;
  ProcessRules rules;
  ProcessFilter::Holding holding;
};

// Turns the kernel's records into a RawProfile: unwinds each stack at once, and books its time.
class Recorder final : public KernelSource::Reader {
 public:
  // What has happened since the last TakeActivity().
  struct Activity {
    bool saw_short_lived_code = false;
    bool saw_java = false;
    bool saw_stack_gap = false;
  };
  enum class Sweep : uint8_t {
    kWithinPeriod,  // It only takes stacks.
    kEndOfPeriod,
    kLast,
  };

  // `programs` is needed only if the options ask for probes or have rules.
  Recorder(const RecorderOptions& options, std::function<bool(pid_t)> has_pending_exec,
           Programs* programs = nullptr, const KernelFeatures& features = {});

  void ExpectCommand(pid_t pid) { processes_.Expect(pid); }
  void SetRates(SamplingRates rates) { rates_ = rates; }
  void ExpectSweep(Sweep sweep) { sweep_ = sweep; }
  void IgnoreNewThreads(bool ignore) { ignores_new_threads_ = ignore; }
  void ReleaseCaches(Pressure pressure) { processes_.ReleaseCaches(pressure); }
  // One batch can take seconds, so `review` is called every few records. It may use the above.
  void ReviewWith(std::function<void()> review) { review_ = std::move(review); }

  void OnRecord(const RecordView& view) override;
  void OnMappingEvent(const MappingEvent& event) override { processes_.OnMappingEvent(event); }
  Activity TakeActivity();
  bool TakeHasReadmitted() { return filter_.TakeHasReadmitted(); }
  uint64_t TakeWaitSamples() { return std::exchange(wait_samples_, 0); }

  // Ends a period, after a sweep that began at `sweep_start_ns`. The last one also takes the
  // samples that came after their thread's checkpoint.
  RawProfile TakeProfile(int64_t sweep_start_ns, bool is_last);

  // Roughly the memory that TakeProfile() would free.
  size_t PendingBytes() const;
  bool WantsPeriodEnd() const { return context_.binaries.WantsPeriodEnd(); }
  void FillIn(SessionStats& stats) const;

 private:
  // Lets equal situations be found in a set of pointers.
  struct ByContent {
    using is_transparent = void;
    static const SampleKey* Of(const SampleKey* situation) { return situation; }
    static const SampleKey* Of(const SharedSampleKey& situation) { return situation.get(); }
    size_t operator()(const auto& one) const { return absl::HashOf(*Of(one)); }
    bool operator()(const auto& left, const auto& right) const { return *Of(left) == *Of(right); }
  };

  bool Admit(const RecordView& view, const std::shared_ptr<ProcessImage>& image);
  TrackedThread& ThreadFor(const RecordView& view, const std::shared_ptr<ProcessImage>& image);
  SampleKey Capture(const RecordView& view, ProcessImage& image, TrackedThread& thread);
  StackPtr WalkUserStack(const RecordView& view, ProcessImage& image, TrackedThread& thread);
  StackPtr InternKernelStack(const RecordView& view);
  SharedSampleKey Share(SampleKey situation);
  void OnWait(const RecordView& view, ProcessImage& image, TrackedThread& thread);
  Checkpoint CheckpointOf(const RecordView& view, const TrackedThread& thread);
  void OnCheckpoint(const RecordView& view, ProcessImage& image, TrackedThread& thread);
  void WalkNewWait(const RecordView& view, ProcessImage& image, TrackedThread& thread);
  void WalkOldWaitAgain(const RecordView& view, ProcessImage& image, TrackedThread& thread);
  void OnAllocation(const RecordView& view, ProcessImage& image, TrackedThread& thread);
  void OnExec(const RecordView& view, ProcessImage& image, TrackedThread& thread);
  void OnExit(const RecordView& view, TrackedThread& thread);
  void OnDeath(const RecordView& view);
  void RelabelEarlyJvmSamples();
  ThreadLedger::Output OutputOf(const TrackedThread& thread);

  Programs* const programs_;
  const bool all_cpus_sampled_;
  ImageContext context_;
  ProcessTable processes_;
  ProcessFilter filter_;
  JvmProbes jvm_probes_;
  absl::node_hash_map<uint64_t, TrackedThread> threads_;
  SamplingRates rates_;
  Sweep sweep_ = Sweep::kWithinPeriod;
  LostCpuMeter lost_cpu_;

  const std::shared_ptr<const Code> kernel_ = std::make_shared<Code>(Code::Kind::kKernel);
  StackInterner stacks_;
  StackWalker walker_;
  std::vector<Frame> kernel_frames_;
  absl::flat_hash_set<SharedSampleKey, ByContent, ByContent> sample_keys_;
  ThreadPools pools_;
  RawProfile profile_;
  size_t new_bytes_ = 0;  // Of this period's samples, threads and processes.
  int64_t last_sweep_ns_ = 0;

  std::function<void()> review_;
  uint64_t records_ = 0;
  bool ignores_new_threads_ = false;
  uint64_t ignored_samples_ = 0;
  uint64_t stray_samples_ = 0;  // Of another process's probe.
  uint64_t wait_samples_ = 0;
  uint64_t swept_samples_ = 0;  // We take these, so the kernel does not count them.
};

}  // namespace everflame
