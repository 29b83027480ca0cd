#include "exporters/prometheus/runtime_metrics.h"

#include <algorithm>
#include <utility>

namespace everflame {
namespace {

using MetricKind = RuntimeMetric::Kind;

prometheus::MetricFamily FamilyOf(const RuntimeMetric& metric) {
  using enum prometheus::MetricType;
  const prometheus::MetricType type = metric.kind == MetricKind::kCounter ? Counter
                                      : metric.kind == MetricKind::kGauge ? Gauge
                                                                          : Histogram;
  return {std::string(metric.name), std::string(metric.help), type, {}};
}

}  // namespace

void RuntimeMetrics::BeginWindow() {
  std::erase_if(series_, [](const auto& item) { return item.first->kind == MetricKind::kGauge; });
}

void RuntimeMetrics::Add(const RuntimeUsage& usage) {
  for (const auto& [metric, values] : usage.readings) {
    Series& series = series_[metric];
    const std::span<const double> bounds = metric->bounds;
    series.buckets.resize(bounds.size() + 1);
    for (const int64_t reading : values) {
      const double value = static_cast<double>(reading) / metric->readings_per_unit;
      series.sum += value;
      if (metric->kind == MetricKind::kGauge) {
        series.sum -= std::exchange(series.gauges[usage.id], value);
      }
      ++series.buckets[std::ranges::lower_bound(bounds, value) - bounds.begin()];
    }
  }
}

void RuntimeMetrics::AddTo(FamiliesByName& families, const MetricLabels& target) const {
  for (const auto& [metric, series] : series_) {
    if (!families.contains(metric->name)) families.emplace(metric->name, FamilyOf(*metric));
    prometheus::MetricFamily& family = families.at(metric->name);
    if (metric->kind == MetricKind::kHistogram) {
      AddHistogram(family, target, metric->bounds, series.buckets, series.sum);
    } else {
      AddSeries(family, target, series.sum);
    }
  }
}

}  // namespace everflame
