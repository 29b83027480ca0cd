#pragma once

#include "userspace/collector/image_context.h"
#include "userspace/collector/jvm_meter.h"
#include "userspace/runtime/hotspot/java_threads.h"
#include "userspace/runtime/hotspot/jvm.h"

namespace everflame {

// A JVM among the targets, with all that reads it.
class WatchedJvm {
 public:
  WatchedJvm(std::unique_ptr<hotspot::Vm> vm, int64_t process_start_ns, ImageContext& context);

  hotspot::Jvm& jvm() { return jvm_; }
  hotspot::JavaThreads& threads() { return threads_; }
  // Empty until the JVM has said what it runs.
  const std::string& main_name() const { return meter_.main_name(); }

  // Reads the counters and the list of threads now and then.
  void PollIfDue(int64_t now_ns);
  JvmUsage TakeUsage();

  // As ProcessImage::Walk(), for an address space whose runtime is this JVM.
  bool Walk(const Registers& registers, const StackCopy& stack, AddressSpace& space,
            int64_t sample_ns, size_t max_depth, std::vector<Frame>& frames);

 private:
  ImageContext& context_;
  SharedBudget::Share memory_;
  hotspot::Jvm jvm_;
  hotspot::JavaThreads threads_;
  JvmMeter meter_;
};

}  // namespace everflame
