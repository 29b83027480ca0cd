#include "userspace/kernel/cost_meter.h"

#include <bpf/bpf.h>

#include "userspace/base/clock.h"
#include "userspace/kernel/cpus/cpu_list.h"

namespace everflame {
namespace {

// Switching the statistics patches the kernel's code on every CPU, so it is done seldom. Together
// these are no multiple of a usual window, so that sweeps get their share.
constexpr int64_t kMeasureNs = 1900 * kMillisecond;
constexpr int64_t kRestNs = 20 * kSecond;

}  // namespace

CostMeter::CostMeter(const Programs& programs)
    : programs_(programs), estimated_until_ns_(MonotonicNs()) {
  if (!IsolatedCpus().empty()) return;
  StartMeasuring(estimated_until_ns_);
  if (statistics_) seconds_ = 0;
}

void CostMeter::StartMeasuring(int64_t now_ns) {
  statistics_ = Descriptor(bpf_enable_stats(BPF_STATS_RUN_TIME));
  measuring_since_ns_ = now_ns;
  run_time_before_ns_ = programs_.RunTimeNs();
}

void CostMeter::Update(int64_t now_ns) {
  if (!seconds_) return;
  if (!statistics_) {
    if (now_ns - estimated_until_ns_ >= kRestNs) StartMeasuring(now_ns);
    return;
  }
  if (now_ns - measuring_since_ns_ < kMeasureNs) return;
  statistics_ = {};
  const double share = ToSeconds(programs_.RunTimeNs() - run_time_before_ns_) /
                       ToSeconds(now_ns - measuring_since_ns_);
  *seconds_ += share * ToSeconds(now_ns - std::exchange(estimated_until_ns_, now_ns));
}

}  // namespace everflame
