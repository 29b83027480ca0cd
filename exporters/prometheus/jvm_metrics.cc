#include "exporters/prometheus/jvm_metrics.h"

#include <algorithm>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

void AddIfPresent(std::optional<double>& sum, std::optional<int64_t> amount, double unit = 1) {
  if (amount) sum = sum.value_or(0) + static_cast<double>(*amount) / unit;
}

}  // namespace

MetricFamilies JvmMetrics::Families() {
  return {
      Counter("everflame_jvm_safepoints_total", "Times that all Java threads were stopped."),
      Counter("everflame_jvm_safepoint_seconds_total", "Time that all Java threads were stopped."),
      Counter("everflame_jvm_jit_seconds_total", "Time that compilations took."),
      Counter("everflame_jvm_allocated_bytes_total", "Bytes allocated on the Java heap."),
      Gauge("everflame_jvm_heap_used_bytes", "Java heap in use."),
      Gauge("everflame_jvm_heap_committed_bytes", "Java heap that is backed by memory."),
      {"everflame_jvm_gc_pause_seconds",
       "Pauses for garbage collection.",
       prometheus::MetricType::Histogram,
       {}},
  };
}

void JvmMetrics::Add(const JvmUsage& usage) {
  AddIfPresent(safepoints_, usage.safepoints);
  AddIfPresent(safepoint_seconds_, usage.safepoint_ns, kSecond);
  AddIfPresent(jit_seconds_, usage.jit_ns, kSecond);
  AddIfPresent(allocated_bytes_, usage.allocated_bytes);
  heaps_[usage.id] = {usage.heap_used_bytes, usage.heap_committed_bytes};
  if (!usage.gc_pauses_ns) return;
  if (!pauses_) pauses_ = Pauses{};
  for (const int64_t pause_ns : *usage.gc_pauses_ns) {
    const double seconds = ToSeconds(pause_ns);
    ++pauses_->counts[std::ranges::lower_bound(kPauseBounds, seconds) - kPauseBounds.begin()];
    pauses_->seconds += seconds;
  }
}

void JvmMetrics::AddTo(MetricFamilies& families, const MetricLabels& target) const {
  std::optional<double> used_bytes;
  std::optional<double> committed_bytes;
  for (const auto& [id, heap] : heaps_) {
    AddIfPresent(used_bytes, heap.used_bytes);
    AddIfPresent(committed_bytes, heap.committed_bytes);
  }
  auto family = families.begin();
  for (const std::optional<double>& value : {safepoints_, safepoint_seconds_, jit_seconds_,
                                             allocated_bytes_, used_bytes, committed_bytes}) {
    if (value) AddSeries(*family, target, *value);
    ++family;
  }
  if (pauses_) AddHistogram(*family, target, kPauseBounds, pauses_->counts, pauses_->seconds);
}

}  // namespace everflame
