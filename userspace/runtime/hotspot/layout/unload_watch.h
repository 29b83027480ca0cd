#pragma once

#include "userspace/base/clock.h"
#include "userspace/runtime/hotspot/layout/perf_counters.h"
#include "userspace/runtime/hotspot/layout/vm.h"

namespace everflame::hotspot {

// A method's memory is freed only when its class is unloaded or redefined. One look at whether
// that has happened spares a look at each method.
class UnloadWatch {
 public:
  // Both must outlive this.
  UnloadWatch(const Vm& vm, const PerfCounters& counters)
      : vm_(vm),
        counters_(counters),
        may_redefine_(vm.structs.Find("JvmtiExport::_can_hotswap_or_post_breakpoint")) {}

  // No method was freed between the result and `sample_ns`. If the JVM does not tell, the result
  // is the later of the two.
  int64_t QuietSinceNs(int64_t sample_ns) {
    if (sample_ns <= read_ns_) return quiet_since_ns_;
    read_ns_ = MonotonicNs();
    const std::optional<int64_t> count =
        may_redefine_.Read(vm_.memory) == 0 ? counters_.ReadUnloadedClasses() : std::nullopt;
    if (!count || count != unloaded_) quiet_since_ns_ = MonotonicNs();
    unloaded_ = count;
    return quiet_since_ns_;
  }

 private:
  const Vm& vm_;
  const PerfCounters& counters_;
  const Field may_redefine_;
  std::optional<int64_t> unloaded_;
  int64_t read_ns_ = 0;
  int64_t quiet_since_ns_ = 0;
};

}  // namespace everflame::hotspot
