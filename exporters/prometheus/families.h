#pragma once

#include <prometheus/metric_family.h>

#include <limits>
#include <span>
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

// Appends the family, with a series for each key of the map `counts` as the value of `label`.
template <typename Counts>
void AddCounts(MetricFamilies& families, prometheus::MetricFamily family, const char* label,
               const Counts& counts) {
  for (const auto& [key, count] : counts) {
    AddSeries(family, {{label, std::string(key)}}, static_cast<double>(count));
  }
  families.push_back(std::move(family));
}

// `counts` has one for each bucket, not summed up, and a last one for what is above all the bounds.
inline void AddHistogram(prometheus::MetricFamily& family, MetricLabels labels,
                         std::span<const double> bounds, std::span<const uint64_t> counts,
                         double sum) {
  prometheus::ClientMetric& series = family.metric.emplace_back();
  series.label = std::move(labels);
  series.histogram.sample_sum = sum;
  for (size_t i = 0; i < counts.size(); ++i) {
    series.histogram.sample_count += counts[i];
    series.histogram.bucket.push_back(
        {series.histogram.sample_count,
         i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity()});
  }
}

}  // namespace everflame
