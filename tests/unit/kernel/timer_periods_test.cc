#include "userspace/kernel/cpus/timer_periods.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

// The times at which a timer fires, if the agent asks for a new period twice a second.
std::vector<int64_t> TickTimes(int frequency_hz, int64_t length_ns, uint32_t seed) {
  const int64_t mean_ns = kSecond / frequency_hz;
  TimerPeriods periods(mean_ns, 0, seed);
  std::vector<int64_t> ticks;
  int64_t next_ns = periods.period_ns();
  for (int64_t now_ns = 0; now_ns < length_ns;) {
    now_ns = std::min(now_ns + 503 * kMillisecond, length_ns);
    for (; next_ns <= now_ns; next_ns += periods.period_ns()) ticks.push_back(next_ns);
    if (periods.Update(mean_ns, now_ns)) next_ns = now_ns + periods.period_ns();
  }
  return ticks;
}

// By how many standard deviations of random sampling the worst of `parts` equal parts of a cycle
// misses its share.
double WorstMiss(const std::vector<int64_t>& ticks, int64_t cycle_ns, int parts) {
  std::vector<int> counts(parts);
  for (const int64_t time_ns : ticks) ++counts[time_ns % cycle_ns * parts / cycle_ns];
  const double share = static_cast<double>(ticks.size()) / parts;
  const auto [least, most] = std::ranges::minmax(counts);
  return std::max(share - least, most - share) / std::sqrt(share);
}

// Every rate up to 200, and the round ones and their neighbours above.
std::vector<int> SomeRates() {
  std::vector<int> rates;
  for (int hz = 1; hz <= 200; ++hz) rates.push_back(hz);
  for (const int hz : {250, 300, 500, 1000, 2000, 5000, 10'000, 20'000}) {
    rates.insert(rates.end(), {hz - 1, hz});
  }
  return rates;
}

TEST(TimerPeriods, AreNearTheMeanAndNeverOnItAtAnyRate) {
  for (int hz = 1; hz <= 20'000; ++hz) {
    const double rate = 1 / ToSeconds(TimerPeriods(kSecond / hz, 0, hz).period_ns());
    ASSERT_NEAR(rate, hz, 0.0301 * hz);
    ASSERT_GT(std::abs(rate - hz), std::min(0.0119 * hz, 0.09 * std::sqrt(hz))) << hz;
  }
}

TEST(TimerPeriods, KeepTheMeanRate) {
  for (const int hz : SomeRates()) {
    const int seconds = std::max(8000 / hz, 10);
    const auto ticks = static_cast<double>(TickTimes(hz, seconds * kSecond, hz).size());
    EXPECT_NEAR(ticks / seconds, hz, 0.003 * hz);
  }
}

TEST(TimerPeriods, SpreadSamplesOverRoundCyclesAndTheSamplingPeriod) {
  for (const int hz : SomeRates()) {
    const std::vector<int64_t> ticks = TickTimes(hz, std::max(600 / hz, 10) * kSecond, hz);
    for (const int64_t cycle_ns :
         {kMillisecond, 10 * kMillisecond, 100 * kMillisecond, kSecond, kSecond / hz}) {
      EXPECT_LT(WorstMiss(ticks, cycle_ns, 20), 3) << hz << " Hz, cycle of " << cycle_ns;
    }
  }
}

TEST(TimerPeriods, LeaveNoFiveMillisecondsOfASecondOutInThirtyRounds) {
  for (const int hz : {40, 49, 50, 60, 97, 99, 100, 199, 250, 999, 1000}) {
    for (uint32_t seed = 1; seed <= 10; ++seed) {
      std::array<int, 200> counts{};
      for (const int64_t time_ns : TickTimes(hz, 30 * kSecond, seed)) {
        ++counts[time_ns % kSecond / (5 * kMillisecond)];
      }
      const auto [least, most] = std::ranges::minmax(counts);
      EXPECT_GE(least, 0.3 * 0.15 * hz) << hz;
      EXPECT_LE(most, 1.7 * 0.15 * hz) << hz;
    }
  }
}

TEST(TimerPeriods, DoNotStayInStepWithWorkAtTheirOwnPeriod) {
  const int64_t first_ns = TimerPeriods(kSecond / 99, 0, 7).period_ns();

  const std::vector<int64_t> ticks = TickTimes(99, 120 * kSecond, 7);

  const auto in_first_half = std::ranges::count_if(
      ticks, [&](int64_t time_ns) { return time_ns % first_ns < first_ns / 2; });
  EXPECT_NEAR(static_cast<double>(in_first_half) / static_cast<double>(ticks.size()), 0.5, 0.1);
}

TEST(TimerPeriods, InterruptTheCpusSeldomButFollowANewMeanAtOnce) {
  TimerPeriods periods(kSecond / 19, 0, 1);
  int changes = 0;
  for (int64_t now_ns = 0; now_ns < 600 * kSecond; now_ns += 10 * kMillisecond) {
    changes += periods.Update(kSecond / 19, now_ns);
  }
  EXPECT_LT(changes, 30);

  EXPECT_TRUE(periods.Update(kSecond / 5, 600 * kSecond));
  EXPECT_NEAR(ToSeconds(periods.period_ns()), 0.2, 0.01);
}

}  // namespace
}  // namespace everflame
