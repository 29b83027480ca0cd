#include "userspace/process/lost_cpu.h"

#include <fcntl.h>

#include <array>

#include "userspace/base/clock.h"
#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {

LostCpu ParseLostCpu(std::string_view line) {
  enum Column { kIrq = 6, kSoftIrq, kSteal, kColumns };
  std::array<int64_t, kColumns> ns{};
  const int64_t tick_ns = kSecond / sysconf(_SC_CLK_TCK);
  for (int64_t& column : ns) {
    // The sums over many CPUs and years do not fit in nanoseconds, but their differences do.
    column = static_cast<int64_t>(ParseInteger<uint64_t>(TakeWord(line)).value_or(0) * tick_ns %
                                  (uint64_t{1} << 61));
  }
  return {.stolen_ns = ns[kSteal], .interrupt_ns = ns[kIrq] + ns[kSoftIrq]};
}

LostCpuMeter::LostCpuMeter(bool clocks_omit_interrupts)
    : clocks_omit_interrupts_(clocks_omit_interrupts) {
  Refresh();
  at_earlier_period_ = at_period_ = latest_;
}

void LostCpuMeter::Refresh() {
  // The kernel writes out every CPU and interrupt, however little is read.
  constexpr int64_t kFreshNs = 100 * kMillisecond;
  if (MonotonicNs() - read_ns_ < kFreshNs) return;
  read_ns_ = MonotonicNs();
  std::array<uint8_t, 256> start{};
  const size_t size = ReadAt(OpenPath("/proc/stat", O_RDONLY).get(), 0, start);
  if (size != 0) latest_ = ParseLostCpu({reinterpret_cast<const char*>(start.data()), size});
}

LostCpu LostCpuMeter::Read() {
  Refresh();
  const auto since = [&](int64_t LostCpu::* part) {
    return std::max<int64_t>(0, latest_.*part - at_earlier_period_.*part);
  };
  return {.stolen_ns = since(&LostCpu::stolen_ns),
          .interrupt_ns = clocks_omit_interrupts_ ? since(&LostCpu::interrupt_ns) : 0};
}

void LostCpuMeter::EndBatch() {
  Refresh();
  at_earlier_period_ = std::exchange(at_period_, latest_);
}

}  // namespace everflame
