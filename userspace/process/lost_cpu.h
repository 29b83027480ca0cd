#pragma once

#include <cstdint>
#include <string_view>

namespace everflame {

// Time, summed over all CPUs, in which a thread was on a CPU but its CPU clock stood still.
struct LostCpu {
  int64_t stolen_ns = 0;  // By a hypervisor.
  int64_t interrupt_ns = 0;
};

// From the first line of /proc/stat.
LostCpu ParseLostCpu(std::string_view line);

// Measures it over the current batch and the one before.
class LostCpuMeter {
 public:
  // Most kernels leave interrupts in the CPU time of the thread that they hit.
  explicit LostCpuMeter(bool clocks_omit_interrupts);

  LostCpu Read();
  void EndBatch();

 private:
  void Refresh();

  const bool clocks_omit_interrupts_;
  LostCpu at_earlier_period_, at_period_, latest_;
  int64_t read_ns_ = 0;
};

}  // namespace everflame
