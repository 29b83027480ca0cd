#pragma once

#include <gmock/gmock.h>

#include <iostream>
#include <string>

#include "tests/integration/support/recording.h"

// What a recording of `meet-quotas` must show, on any kernel.
namespace everflame::test {

// `threads_per_cpu` are held back at once, and the cgroup counts that time once for each CPU.
inline void ExpectThrottled(const Samples& samples, const Outcome& truth, const std::string& name,
                            const std::string& quota, int threads_per_cpu = 1) {
  const Samples throttled = samples.With("thread", name).With("state", "throttled");
  const double counted = threads_per_cpu * truth.Truth(name);
  std::cout << name << ": " << throttled.offcpu() << " s of " << counted << " s\n";
  EXPECT_GT(counted, 0.5) << name;
  EXPECT_NEAR(throttled.offcpu(), counted, 0.1 * counted) << name << samples.With("thread", name);
  EXPECT_EQ(throttled.Values("quota"), Names{quota}) << name;
  EXPECT_GT(throttled.Under("devour").offcpu(), 0.9 * throttled.offcpu()) << throttled;
}

// The quota is used up while the napper sleeps. It is held back as it wakes, on either of two CPUs.
inline void ExpectNapperThrottled(const Samples& samples, const Outcome& truth,
                                  const std::string& name) {
  const Samples napper = samples.With("thread", "napper");
  const double throttled = napper.With("state", "throttled").offcpu();
  const double per_cpu = truth.Truth(name) / 2;
  std::cout << "napper: " << throttled << " s of " << per_cpu << " s\n";
  EXPECT_GT(per_cpu, 0.5);
  EXPECT_NEAR(throttled, per_cpu, 0.1 * per_cpu) << napper;
}

}  // namespace everflame::test
