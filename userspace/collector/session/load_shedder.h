#pragma once

#include "userspace/base/guarded_call.h"
#include "userspace/collector/session/batch_queue.h"
#include "userspace/collector/session/sampler.h"

namespace everflame {

// Makes a session give way when memory is short or symbolization falls behind, and start afresh
// when a file that hung answers again. It runs on the draining thread.
class LoadShedder {
 public:
  // `governor` may be null.
  LoadShedder(MemoryGovernor* governor, bool is_continuous, bool is_capture)
      : governor_(governor), is_continuous_(is_continuous), is_capture_(is_capture) {}
  LoadShedder(const LoadShedder&) = delete;
  LoadShedder& operator=(const LoadShedder&) = delete;
  ~LoadShedder() { ChargeKernelBytes(0); }

  void Step(Sampler& sampler, BatchQueue& batches);
  void EndBatch(size_t threads);

  // Then batches and windows should end early, since that frees their samples.
  bool is_short_of_memory() const { return pressure_ >= Pressure::kRequests; }
  uint64_t hung_calls() const { return hung_.abandoned - hung_before_; }

 private:
  bool HungCallHasReturned();
  void ChargeKernelBytes(int64_t bytes);

  MemoryGovernor* const governor_;
  const bool is_continuous_;
  const bool is_capture_;
  Pressure pressure_ = Pressure::kNone;
  Pressure worst_in_batch_ = Pressure::kNone;
  int64_t released_ns_ = 0;
  int64_t kernel_bytes_ = 0;
  HungCalls hung_ = CountHungCalls();
  const uint64_t hung_before_ = hung_.abandoned;
};

}  // namespace everflame
