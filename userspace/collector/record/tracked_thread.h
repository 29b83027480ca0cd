#pragma once

#include "userspace/collector/record/native_mutex.h"
#include "userspace/collector/record/stack_history.h"
#include "userspace/collector/record/thread_ledger.h"
#include "userspace/targets/process_image.h"

namespace everflame {

// A key without the thread's name, so that the threads of a pool share one.
using SharedSampleKey = std::shared_ptr<const SampleKey>;

// The lock at which a sweep found a thread.
struct AwaitedLock {
  uint64_t id = 0;
  std::optional<FutexWait> futex;  // Nothing if the lock is a runtime's.
  uint32_t ticket = 0;
  SampleLabels owner_labels;     // As of the last sweep.
  bool is_doomed = false;        // The thread is in a deadlock, or waits behind one.
  uint32_t owner_inner_tid = 0;  // The last that could be read.
};

// What the recorder keeps of a thread. A machine can have tens of thousands that sleep, so all that
// only a running thread needs is kept apart.
class TrackedThread {
 public:
  struct Running {
    std::vector<std::shared_ptr<ProcessImage>> earlier_images;  // Its samples may refer to them.
    std::optional<SampleKey> exiting;                           // For FLAG_EXITING.
    std::unique_ptr<Checkpoint> at_exit;  // Stands in if its death is not reported in time.
    StackHistory stacks;
  };

  TrackedThread(int64_t start_ns, bool keeps_all_moments) : ledger(start_ns, keeps_all_moments) {}

  // Call this with each of its records.
  void Observe(const Record& record, const std::shared_ptr<ProcessImage>& image);
  // Call this once the ledger is settled.
  void ForgetThePast(bool is_dormant);

  // `key` under the name that the thread has in `record`.
  SampleKey Named(const Record& record, SampleKey key = {}) const;
  // Stands for its time without a stack up to `record`.
  SampleKey Unseen(const Record& record) const;
  // Says whose sample it is.
  void Label(RawSample& sample) const;

  // As of its last record.
  ProcessImage& image() const { return *image_; }
  pid_t tid() const { return tid_; }
  uint32_t inner_tid() const { return inner_tid_; }
  std::string_view name() const;

  Running& running();
  const SampleKey* exiting() const;
  std::unique_ptr<Checkpoint> TakeExitCheckpoint();

  ThreadLedger ledger;
  SharedSampleKey swept;              // The wait that its last checkpoint saw.
  std::unique_ptr<AwaitedLock> lock;  // Of that wait, if it is for one.
  SharedSampleKey last_wait;          // The last one in which it was blocked.
  uint16_t sweeps_in_wait = 0;
  bool exited = false;

 private:
  pid_t tid_ = 0;
  uint32_t quota_millicores_ = 0;
  uint32_t inner_tid_ = 0;
  std::array<char, NAME_BYTES> kernel_name_{};
  std::shared_ptr<ProcessImage> image_;
  std::unique_ptr<RuntimeThread> in_runtime_;  // Of the first of its runtimes that knows threads.
  std::unique_ptr<Running> running_;
};

}  // namespace everflame
