#pragma once

#include "userspace/collector/record/culprits.h"
#include "userspace/collector/record/lock_sweep.h"
#include "userspace/collector/record/stack_walker.h"
#include "userspace/collector/record/thread_pools.h"
#include "userspace/collector/record/tracked_thread.h"
#include "userspace/collector/record/undecided_samples.h"
#include "userspace/kernel/kernel_source.h"
#include "userspace/targets/process_table.h"

namespace everflame {

struct RecorderOptions {
  size_t max_depth = 1024;
  size_t max_open_files = 256;
  size_t max_rule_bytes = 128 << 20;
  size_t max_idle_samples = SIZE_MAX;  // In a batch; more are pooled.
  size_t max_undecided_bytes = 32 << 20;
  bool all_cpus_sampled = true;
  bool clocks_omit_interrupts = false;
  bool keeps_all_moments = false;  // Otherwise only those of long waits.
  RuntimeTypes runtimes;
  RuntimeOptions runtime_options;
  ProcessRules rules;
  bool awaits_program_names = false;  // As in ProcessFilter.
};

// Turns the kernel's records into a RawBatch: unwinds each stack at once, and books its time.
class Recorder final : public KernelSource::Reader {
 public:
  // Why the drain that has just ended should be followed by another soon.
  struct Activity {
    Urgency urgency;
    bool saw_stack_gap = false;
  };
  enum class Sweep : uint8_t {
    kWithinBatch,  // It only takes stacks.
    kEndOfBatch,
    kLast,
  };

  Recorder(const RecorderOptions& options, KernelControl& kernel);

  void ExpectCommand(pid_t pid) { processes_.Expect(pid); }
  void SetRates(SamplingRates rates) { rates_ = rates; }
  void ExpectSweep(Sweep sweep) { sweep_ = sweep; }
  void IgnoreNewThreads(bool ignore) { ignores_new_threads_ = ignore; }
  void ReleaseCaches(Pressure pressure);
  // One drain can take seconds, so `review` is called every few records. It may use the above.
  void ReviewWith(std::function<void()> review) { review_ = std::move(review); }

  void OnRecord(const Record& record) override;
  void OnMappingEvent(const MappingEvent& event) override { processes_.OnMappingEvent(event); }
  Activity EndDrain();
  // Call this after each sweep that takes stacks. TakeBatch() does.
  void EndSweep();
  bool TakeHasReadmitted() { return filter_.TakeHasReadmitted(); }
  uint64_t TakeWaitSamples() { return std::exchange(wait_samples_, 0); }

  // Ends a batch, after a sweep that began at `sweep_start_ns`. The last one also takes the
  // samples that came after their thread's checkpoint.
  RawBatch TakeBatch(int64_t sweep_start_ns, int64_t duration_ns, bool is_last);

  // Roughly the memory that TakeBatch() would free.
  size_t PendingBytes() const;
  bool WantsBatchEnd() const { return context_.binaries.WantsBatchEnd(); }
  void FillIn(SessionStats& stats) const;

 private:
  // Lets equal keys be found in a set of pointers.
  struct ByContent {
    using is_transparent = void;
    static const SampleKey* Of(const SampleKey* key) { return key; }
    static const SampleKey* Of(const SharedSampleKey& key) { return key.get(); }
    size_t operator()(const auto& one) const { return absl::HashOf(*Of(one)); }
    bool operator()(const auto& left, const auto& right) const { return *Of(left) == *Of(right); }
  };

  bool Admit(const Record& record, const std::shared_ptr<ProcessImage>& image);
  TrackedThread& ThreadFor(const Record& record, const std::shared_ptr<ProcessImage>& image);
  SampleKey Capture(const Record& record, ProcessImage& image, TrackedThread& thread,
                    SampleAnnotations* annotations = nullptr);
  StackPtr WalkUserStack(const Record& record, ProcessImage& image, TrackedThread& thread);
  StackPtr InternKernelStack(const Record& record);
  SharedSampleKey Share(SampleKey key);
  void OnTick(const Record& record, ProcessImage& image, TrackedThread& thread);
  void OnWake(const Record& record, ProcessImage& image, TrackedThread& thread);
  bool MayBeNamedElsewhere(const RawSample& who) const;
  std::optional<Culprits::Waker> LabelWithWaker(const Record& record, RawSample& waiter);
  void OnWait(const Record& record, ProcessImage& image, TrackedThread& thread);
  Checkpoint CheckpointOf(const Record& record, const TrackedThread& thread);
  void OnCheckpoint(const Record& record, ProcessImage& image, TrackedThread& thread);
  void Book(const LockSweep::Waiter& waiter);
  void WalkNewWait(const Record& record, ProcessImage& image, TrackedThread& thread);
  void WalkOldWaitAgain(const Record& record, ProcessImage& image, TrackedThread& thread);
  void OnProbeSample(const Record& record, ProcessImage& image, TrackedThread& thread);
  void OnExec(const Record& record, ProcessImage& image, TrackedThread& thread);
  void OnExit(const Record& record, TrackedThread& thread);
  void OnDeath(const Record& record);
  void CollectReports(int64_t from_ns, int64_t to_ns);
  void ResolveLabels(bool is_last);
  ThreadLedger::Output OutputOf(const TrackedThread& thread);

  KernelControl& kernel_;
  const bool all_cpus_sampled_;
  const bool keeps_all_moments_;
  ImageContext context_;
  ProcessTable processes_;
  ProcessFilter filter_;
  UndecidedSamples undecided_;
  LockSweep::Threads threads_;
  LockSweep lock_sweep_;
  SamplingRates rates_;
  Sweep sweep_ = Sweep::kWithinBatch;
  LostCpuMeter lost_cpu_;

  const std::shared_ptr<const Code> kernel_code_ = std::make_shared<Code>(Code::Kind::kKernel);
  StackInterner stacks_;
  StackWalker walker_;
  std::vector<Frame> kernel_frames_;
  absl::flat_hash_set<SharedSampleKey, ByContent, ByContent> sample_keys_;
  ThreadPools pools_;
  Culprits culprits_;
  RawBatch batch_;
  size_t new_bytes_ = 0;  // Of this batch's samples, threads and processes.
  int64_t last_sweep_ns_ = 0;

  std::function<void()> review_;
  uint64_t records_ = 0;
  bool ignores_new_threads_ = false;
  uint64_t ignored_samples_ = 0;
  uint64_t excluded_stacks_ = 0;
  uint64_t stray_samples_ = 0;  // Of another process's probe.
  uint64_t wait_samples_ = 0;
  uint64_t swept_samples_ = 0;  // We take these, so the kernel does not count them.
};

}  // namespace everflame
