#pragma once

#include "userspace/base/time_allowance.h"
#include "userspace/collector/record/jvm_meter.h"
#include "userspace/runtime/hotspot/jvm.h"
#include "userspace/runtime/hotspot/threads/java_threads.h"
#include "userspace/targets/image_context.h"
#include "userspace/unwind/walker.h"

namespace everflame {

// A JVM among the targets, with all that reads it.
class WatchedJvm {
 public:
  WatchedJvm(std::unique_ptr<hotspot::Vm> vm, int64_t process_start_ns, ImageContext& context);

  hotspot::Jvm& jvm() { return jvm_; }
  hotspot::JavaThreads& threads() { return threads_; }
  // Empty until the JVM has said what it runs.
  const std::string& main_name() const { return meter_.main_name(); }
  bool is_starting() const { return meter_.is_starting(); }

  // A process that poses as a JVM chooses how long its structures take to read.
  template <typename Work>
  void WithinAllowance(const Work& work) {
    if (!allowance_.Run(work)) ++context_.discarded["jvm_reads_too_slow"];
  }

  // Reads the counters and the list of threads now and then.
  void PollIfDue(int64_t now_ns);
  RuntimeUsage TakeUsage();
  void ReleaseMemory();

  // As ProcessImage::Walk(), for an address space whose runtime is this JVM.
  WalkEnd Walk(const Registers& registers, const StackCopy& stack, AddressSpace& space,
               int64_t sample_ns, size_t max_depth, std::vector<Frame>& frames);

 private:
  void PollThreads(int64_t now_ns);
  WalkEnd WalkUntilValid(const Registers& registers, const StackCopy& stack, AddressSpace& space,
                         int64_t sample_ns, size_t max_depth, std::vector<Frame>& frames);

  ImageContext& context_;
  const int64_t start_ns_;
  SharedBudget::Share memory_;
  TimeAllowance allowance_;
  int64_t next_poll_ns_ = 0;
  hotspot::Jvm jvm_;
  hotspot::JavaThreads threads_;
  JvmMeter meter_;
};

}  // namespace everflame
