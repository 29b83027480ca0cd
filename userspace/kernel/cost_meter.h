#pragma once

#include <optional>

#include "userspace/kernel/programs.h"

namespace everflame {

// Estimates the CPU time of our BPF programs. The kernel's statistics slow every BPF program on
// the machine, so they are on for a part of the time only, which stands for the rest. Switching
// them interrupts every CPU, so there is no estimate on a machine with isolated ones.
class CostMeter {
 public:
  explicit CostMeter(const Programs& programs);

  void Update(int64_t now_ns);
  std::optional<double> seconds() const { return seconds_; }

 private:
  void StartMeasuring(int64_t now_ns);

  const Programs& programs_;
  Descriptor statistics_;  // They are on while this is open.
  int64_t measuring_since_ns_ = 0;
  int64_t run_time_before_ns_ = 0;
  int64_t estimated_until_ns_;
  std::optional<double> seconds_;
};

}  // namespace everflame
