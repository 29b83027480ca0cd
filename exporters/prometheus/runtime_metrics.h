#pragma once

#include "exporters/prometheus/families.h"
#include "userspace/telemetry/runtime_usage.h"

namespace everflame {

// The sums for the runtimes of one target. A series exists only once some process has given a
// value, and a gauge only for as long as one does.
class RuntimeMetrics {
 public:
  using FamiliesByName = std::map<std::string_view, prometheus::MetricFamily>;

  void BeginWindow();
  void Add(const RuntimeUsage& usage);
  void AddTo(FamiliesByName& families, const MetricLabels& target) const;

 private:
  struct Series {
    double sum = 0;
    std::vector<uint64_t> buckets;      // Of a histogram.
    std::map<uint64_t, double> gauges;  // The latest of each process in this window.
  };

  std::map<const RuntimeMetric*, Series> series_;
};

}  // namespace everflame
