#pragma once

#include <prometheus/metric_family.h>

#include <string>
#include <vector>

namespace everflame {

using MetricFamilies = std::vector<prometheus::MetricFamily>;
using MetricLabels = std::vector<prometheus::ClientMetric::Label>;

inline prometheus::MetricFamily Counter(std::string name, std::string help) {
  return {std::move(name), std::move(help), prometheus::MetricType::Counter, {}};
}

inline prometheus::MetricFamily Gauge(std::string name, std::string help) {
  return {std::move(name), std::move(help), prometheus::MetricType::Gauge, {}};
}

// Adds a series to a counter or a gauge.
inline void AddSeries(prometheus::MetricFamily& family, MetricLabels labels, double value) {
  prometheus::ClientMetric& series = family.metric.emplace_back();
  series.label = std::move(labels);
  series.counter.value = series.gauge.value = value;
}

}  // namespace everflame
