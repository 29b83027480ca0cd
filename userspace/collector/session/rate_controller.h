#pragma once

#include "userspace/collector/record/thread_ledger.h"

namespace everflame {

// Keeps the flow of samples within what the agent can take. Weights follow the rates, so totals
// stay right while detail drops.
class RateController {
 public:
  RateController(SamplingRates chosen, double wait_stacks_per_second, int64_t now_ns)
      : chosen_(chosen), rates_(chosen), wait_budget_(wait_stacks_per_second), since_ns_(now_ns) {}

  // The counts are those since the last call. Shed waits are ones that found the ring too full.
  void Observe(int64_t now_ns, uint64_t wait_samples, uint64_t shed_waits, uint64_t lost_ticks);

  // While it is, both rates are halved every second, down to a sixteenth. The longer it
  // lasted, the slower they recover.
  void SetOverloaded(int64_t now_ns, bool overloaded);

  SamplingRates rates() const;

 private:
  void AdjustWaitThreshold(double seconds);
  void AdjustCpuPeriod(int64_t now_ns);

  const SamplingRates chosen_;
  SamplingRates rates_;
  const double wait_budget_;
  int64_t since_ns_;
  int64_t period_changed_ns_ = 0;
  int slowdown_ = 1;
  int64_t slowed_ns_ = 0;
  int64_t overload_began_ns_ = 0;
  int64_t idle_since_ns_ = 0;
  int64_t needed_idle_ns_ = 0;
  uint64_t waits_ = 0;
  bool lost_ticks_ = false;
};

}  // namespace everflame
