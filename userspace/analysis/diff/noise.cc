#include "userspace/analysis/diff/noise.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "userspace/profile/schema.h"

namespace everflame {
namespace {

constexpr double kUsualPeriodNs = 1e7;  // Most profilers sample at about 100 Hz.

// The mean of each sample's weight, in proportion to its value: variance over total.
template <typename WeightOf>
std::optional<double> MeanWeight(const Profile& profile, size_t type, const WeightOf& weight_of) {
  double total = 0;
  double variance = 0;
  for (const Profile::Sample& sample : profile.samples) {
    const auto value = static_cast<double>(sample.values[type]);
    const double weight = value > 0 ? weight_of(sample, value) : 0;
    if (weight <= 0) continue;
    total += value;
    variance += value * weight;
  }
  return total > 0 ? std::optional(variance / total) : std::nullopt;
}

// Rare stacks were sampled once, so the small values bound what a sample weighs.
double LowerQuartile(const Profile& profile, size_t type) {
  std::vector<int64_t> values;
  for (const Profile::Sample& sample : profile.samples) {
    if (sample.values[type] > 0) values.push_back(sample.values[type]);
  }
  if (values.empty()) return 1;
  const auto quartile = values.begin() + std::ssize(values) / 4;
  std::nth_element(values.begin(), quartile, values.end());
  return static_cast<double>(*quartile);
}

double PeriodIn(const Profile& profile, std::string_view unit) {
  return profile.period > 0 && profile.period_type.unit == unit
             ? static_cast<double>(profile.period)
             : 0;
}

// No file says from what length on waits were kept. The sampler keeps at least five in each period.
double WaitWeight(const Profile& profile, size_t type) {
  const double own_period = PeriodIn(profile, "nanoseconds");
  const double period = own_period > 0 ? own_period : kUsualPeriodNs;
  if (profile.duration_ns <= 0) return period;
  double waiting_threads = 0;
  for (const Profile::Sample& sample : profile.samples) {
    waiting_threads +=
        static_cast<double>(sample.values[type]) / static_cast<double>(profile.duration_ns);
  }
  return std::max(period, std::min(LowerQuartile(profile, type), waiting_threads * period / 5));
}

// A heap profile samples one allocation in each period of bytes, and scales both of its columns.
std::optional<double> HeapWeight(const Profile& profile, size_t type) {
  const std::string& name = profile.types[type].name;
  const std::string stem = name.substr(0, name.find('_') + 1);
  const std::optional<size_t> objects = profile.FindType(stem + "objects");
  const std::optional<size_t> space = profile.FindType(stem + "space");
  if (!objects || !space || (type != *objects && type != *space)) return std::nullopt;
  const double period = PeriodIn(profile, "bytes");
  return MeanWeight(profile, type, [&](const Profile::Sample& sample, double value) {
    const auto count = static_cast<double>(sample.values[*objects]);
    const auto bytes = static_cast<double>(sample.values[*space]);
    const double taken = period > 0 ? std::min(count, bytes / period) : count;
    return value / std::max(taken, 1.0);
  });
}

std::optional<double> CountedWeight(const Profile& profile, size_t type) {
  const auto counter = std::ranges::find_if(profile.types, [](const Profile::ValueType& each) {
    return each.unit == "count" && (each.name.find("sample") != std::string::npos ||
                                    each.name == "contentions" || each.name == "events");
  });
  if (counter == profile.types.end()) return std::nullopt;
  const size_t counts = counter - profile.types.begin();
  return MeanWeight(profile, type, [&](const Profile::Sample& sample, double value) {
    return sample.values[counts] > 0 ? value / static_cast<double>(sample.values[counts]) : 0;
  });
}

}  // namespace

double NoiseModel::Variance(double before, double after) const {
  return coarse * std::max(before, after) + fine * std::min(before, after);
}

double NoiseModel::Noise(double before, double after) const {
  return std::hypot(z * std::sqrt(std::max(0.0, Variance(before, after))), drift * before);
}

bool NoiseModel::Differ(double before, double after) const {
  return std::abs(after - before) > Noise(before, after);
}

double SampleWeight(const Profile& profile, size_t type) {
  const auto& [name, unit, is_level] = profile.types[type];
  if (const std::optional<double> weight = HeapWeight(profile, type)) return *weight;
  // A level is a reading, unless the profile says at what period it was sampled.
  if (is_level) return std::max(PeriodIn(profile, unit), 1.0);
  // Where waits have a type of their own, `samples` counts only time on the CPU.
  const schema::SampleType known = schema::DescribeType(name);
  const std::optional<size_t> waits = profile.FindType(known.wait_type);
  if (waits && unit == "nanoseconds") return WaitWeight(profile, *waits);
  if (known.is_counted || !schema::FindType(name)) {
    if (const std::optional<double> weight = CountedWeight(profile, type)) return *weight;
  }
  if (const double period = PeriodIn(profile, unit); period > 0) return period;
  if (unit == "count") return 1;
  const double quartile = LowerQuartile(profile, type);
  return unit == "nanoseconds" ? std::min(quartile, kUsualPeriodNs) : quartile;
}

double ZForComparisons(size_t count) {
  const double chance = 0.01 / static_cast<double>(std::max<size_t>(count, 1));
  double z = 3;
  while (std::erfc(z / std::numbers::sqrt2) > chance) z += 1.0 / 32;
  return z;
}

double DriftForSeconds(double seconds, bool warming_up) {
  constexpr double kShortRunDrift = 0.3;
  constexpr double kShortRunSeconds = 1.25;
  return (warming_up ? 2 : 1) * kShortRunDrift *
         std::sqrt(kShortRunSeconds / std::max(seconds, kShortRunSeconds));
}

}  // namespace everflame
