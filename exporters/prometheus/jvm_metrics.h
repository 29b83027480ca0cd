#pragma once

#include <array>

#include "exporters/prometheus/families.h"
#include "userspace/profile/jvm_usage.h"

namespace everflame {

// The sums for the JVMs of one target. A series exists only once some JVM has given a value.
class JvmMetrics {
 public:
  // The families that AddTo() fills.
  static MetricFamilies Families();

  void BeginWindow() { heaps_.clear(); }
  void Add(const JvmUsage& usage);
  void AddTo(MetricFamilies& families, const MetricLabels& target) const;

 private:
  static constexpr std::array kPauseBounds = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                              0.25,  0.5,    1.0,   2.5,  5.0,   10.0};
  struct Pauses {
    std::array<uint64_t, kPauseBounds.size() + 1> counts{};
    double seconds = 0;
  };
  struct Heap {
    std::optional<int64_t> used_bytes, committed_bytes;
  };

  std::optional<Pauses> pauses_;
  std::optional<double> safepoints_, safepoint_seconds_, jit_seconds_, allocated_bytes_;
  std::map<uint64_t, Heap> heaps_;  // The latest of each JVM in this window.
};

}  // namespace everflame
