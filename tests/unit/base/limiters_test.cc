#include <gmock/gmock.h>

#include <map>

#include "userspace/base/cpu_quota.h"
#include "userspace/base/lru.h"
#include "userspace/base/token_bucket.h"

namespace everflame {
namespace {

TEST(TokenBucket, OfOneTokenLetsOneEventPassInEachInterval) {
  TokenBucket bucket(100);

  EXPECT_TRUE(bucket.TryTake(0));
  EXPECT_FALSE(bucket.TryTake(99));
  EXPECT_TRUE(bucket.TryTake(100));
  EXPECT_TRUE(bucket.TryTake(5000));
  EXPECT_FALSE(bucket.TryTake(5099));  // The long pause earned only one.
  bucket.Refill();
  EXPECT_TRUE(bucket.TryTake(5099));
}

TEST(TokenBucket, AllowsABurstOfItsCapacityAndEarnsADebtBackFirst) {
  TokenBucket bucket(100, /*capacity=*/3);

  for (int i = 0; i < 3; ++i) EXPECT_TRUE(bucket.TryTake(1000));
  EXPECT_FALSE(bucket.TryTake(1099));
  bucket.Take(1000, 5);
  EXPECT_FALSE(bucket.HasToken(1599));
  EXPECT_TRUE(bucket.HasToken(1600));
}

void BurnCpu(int64_t cpu_ns) {
  const int64_t end_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
  while (ReadClockNs(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
  }
}

TEST(CpuQuota, RefusesWorkOnceSlowWorkHasUsedTheBurstUp) {
  CpuQuota quota(100'000, 100 * kMillisecond);

  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(quota.Run([] {}));
  EXPECT_TRUE(quota.Run([] { BurnCpu(10 * kMillisecond); }));
  EXPECT_TRUE(quota.Run([] { BurnCpu(100 * kMillisecond); }));
  EXPECT_FALSE(quota.Run([] { ADD_FAILURE(); }));
}

TEST(CpuQuota, WithoutABurstCountsEvenQuickWork) {
  CpuQuota quota(1'000'000, 0);

  EXPECT_TRUE(quota.Run([] { BurnCpu(100 * kMicrosecond); }));
  EXPECT_FALSE(quota.Run([] {}));
}

TEST(CpuQuota, IsEarnedBackWithTime) {
  CpuQuota quota(2, 0);
  const int64_t start_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID);

  EXPECT_TRUE(quota.Run([] { BurnCpu(kMillisecond); }));
  usleep(2 * (ReadClockNs(CLOCK_THREAD_CPUTIME_ID) - start_ns) / kMicrosecond + 1);
  EXPECT_TRUE(quota.Run([] {}));
}

TEST(LeastRecentlyUsed, PointsAtTheItemsFromTheOldestUse) {
  std::map<char, int> last_uses = {{'a', 30}, {'b', 10}, {'c', 20}};

  std::string order;
  for (auto* item : LeastRecentlyUsed(last_uses, [](const auto& each) { return each.second; })) {
    order += item->first;
    EXPECT_EQ(&item->second, &last_uses[item->first]);
  }
  EXPECT_EQ(order, "bca");
}

}  // namespace
}  // namespace everflame
