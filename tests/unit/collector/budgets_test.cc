#include "userspace/collector/session/budgets.h"

#include <gtest/gtest.h>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

const SessionOptions kDefaultAgent{.frequency_hz = 19, .window_ns = 10 * kSecond};

TEST(Budgets, KeepTheDefaultAgentsBuffersSmallOnLargeMachines) {
  EXPECT_LT(BufferBytes(kDefaultAgent, 2), 5U << 20);
  for (size_t cpus = 1; cpus <= 512; ++cpus) EXPECT_LT(BufferBytes(kDefaultAgent, cpus), 24U << 20);
}

TEST(Budgets, HaveADefaultLimitThatGrowsOnlyOnLargeMachines) {
  EXPECT_EQ(DefaultMemoryLimitBytes(31), 128U << 20);
  EXPECT_EQ(DefaultMemoryLimitBytes(256), 192U << 20);
  EXPECT_EQ(DefaultMemoryLimitBytes(1024), 192U << 20) << "the chart allows 256 MiB";
}

TEST(Budgets, GiveAHigherMemoryLimitLargerBuffers) {
  MemoryGovernor governor(512 << 20, [] { return 0; });
  SessionOptions options = kDefaultAgent;
  options.governor = &governor;

  EXPECT_GT(BufferBytes(options, 256), 2 * BufferBytes(kDefaultAgent, 256));
}

TEST(Budgets, PlanNoMoreSamplesThanOneThreadReads) {
  for (size_t cpus = 1; cpus <= 256; ++cpus) {
    const double waits = PlanBudgets({}, cpus, 1 << 20).wait_stacks_per_second;
    EXPECT_GE(waits, 2000);
    EXPECT_LT(waits + 99.0 * static_cast<double>(cpus), 38'000);
  }
}

}  // namespace
}  // namespace everflame
