#pragma once

#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/time/moments.h"

namespace everflame {

constexpr int64_t kStartUnixNs = int64_t{1'772'323'200} * kSecond;

// Times are in milliseconds from the start.
inline Profile::Moment Wait(double start_ms, double length_ms) {
  const auto length_ns = static_cast<int64_t>(length_ms * kMillisecond);
  return {kStartUnixNs + static_cast<int64_t>(start_ms * kMillisecond), length_ns, length_ns};
}

inline Moments Waits(double first_ms, double length_ms, double every_ms, double end_ms) {
  Moments waits;
  for (int i = 0; first_ms + i * every_ms + length_ms <= end_ms; ++i) {
    waits.push_back(Wait(first_ms + i * every_ms, length_ms));
  }
  return waits;
}

// One in each 10 ms, at their end.
inline Moments Ticks(int from_ms, int to_ms) {
  Moments ticks;
  for (int ms = from_ms + 10; ms <= to_ms; ms += 10) {
    ticks.push_back({kStartUnixNs + ms * kMillisecond - 1, 0, 10 * kMillisecond});
  }
  return ticks;
}

struct TimedSample {
  std::string stack;
  std::string type;  // Its value is the sum of the moments' weights.
  std::map<std::string, std::string> labels;
  Moments moments;
};

// No two samples may have the same stack and labels.
inline Profile MakeRecording(const std::vector<TimedSample>& timed, int64_t seconds) {
  Profile header;
  header.types = {{"cpu", "nanoseconds"},
                  {"offcpu", "nanoseconds"},
                  {"samples", "count"},
                  {"wakeup", "nanoseconds"},
                  {"culprit", "nanoseconds"}};
  std::vector<TestSample> samples;
  for (const auto& [stack, type, labels, moments] : timed) {
    std::vector<int64_t> values(header.types.size());
    for (const Profile::Moment& moment : moments) values[*header.FindType(type)] += moment.weight;
    if (type == "cpu") values[2] = std::ssize(moments);
    samples.push_back({stack, values, labels});
  }
  Profile profile = MakeProfile(samples, header.types);
  for (size_t i = 0; i < timed.size(); ++i) profile.samples.at(i).moments = timed[i].moments;
  profile.start_unix_ns = kStartUnixNs;
  profile.duration_ns = seconds * kSecond;
  profile.has_all_moments = true;
  return profile;
}

}  // namespace everflame
