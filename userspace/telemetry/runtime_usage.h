#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace everflame {

// Something that a runtime counts about itself. Each is a constant of that runtime's code.
struct RuntimeMetric {
  enum class Kind : uint8_t { kCounter, kGauge, kHistogram };

  std::string_view name;  // In Prometheus.
  std::string_view help;
  Kind kind = Kind::kCounter;
  double readings_per_unit = 1;    // 1e9 if it is read in nanoseconds and named in seconds.
  std::span<const double> bounds;  // Of a histogram's buckets, in the name's unit.
};

// A counter's growth since the last reading, a gauge's value, or a histogram's new observations.
struct MetricReading {
  const RuntimeMetric* metric = nullptr;
  std::vector<int64_t> values;
};

// What the runtimes of one process say about a batch. Whatever could not be read is absent.
struct RuntimeUsage {
  uint64_t id = 0;  // Tells the processes of one service apart.
  std::map<std::string, std::string> labels;
  std::vector<MetricReading> readings;
};

// A window stays far below the limit. A recording of days does not, and has no use for them.
inline void AppendUsage(RuntimeUsage usage, std::vector<RuntimeUsage>& all) {
  constexpr size_t kMaxUsages = 16384;
  if (all.size() < kMaxUsages) all.push_back(std::move(usage));
}

}  // namespace everflame
