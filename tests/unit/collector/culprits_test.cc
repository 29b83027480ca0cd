#include "userspace/collector/record/culprits.h"

#include <gmock/gmock.h>

#include <map>

#include "userspace/profile/names.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::Pair;

// Threads, whose keys are their IDs, around one lock.
class LockScene {
 public:
  static constexpr uint64_t kLock = 0x1000;

  void Sleeps(pid_t thread, int64_t from_ns, int64_t to_ns) {
    culprits_.AddWait(WaitOf(thread, from_ns, to_ns));
  }

  // Gives the time that each thread is blamed for.
  std::map<pid_t, int64_t> Wakes(pid_t waker, pid_t waiter, int64_t from_ns, int64_t to_ns,
                                 uint64_t lock = kLock) {
    Culprits::EndedWait wait = WaitOf(waiter, from_ns, to_ns);
    wait.is_on_futex = true;
    wait.lock_id = lock;
    std::vector<RawSample> samples;
    culprits_.AddWait(wait);
    culprits_.Blame(
        wait, {Who(waker), static_cast<uint64_t>(waker), {.handed_ns = handed_ns[waker]}}, samples);
    handed_ns[waiter] = to_ns;
    std::map<pid_t, int64_t> blamed;
    for (const RawSample& sample : samples) {
      if (sample.amount_type == names::kCulprit) blamed[sample.tid] += sample.amount;
    }
    return blamed;
  }

  std::map<pid_t, uint64_t> handed_ns;

 private:
  static Culprits::Who Who(pid_t thread) {
    return std::make_shared<const RawSample>(RawSample{.tid = thread});
  }
  static Culprits::EndedWait WaitOf(pid_t thread, int64_t from_ns, int64_t to_ns) {
    return {.who = Who(thread),
            .thread_key = static_cast<uint64_t>(thread),
            .wait = {.end_ns = to_ns, .blocked_ns = to_ns - from_ns},
            .weights = {.blocked_ns = to_ns - from_ns},
            .woken_ns = to_ns};
  }

  Culprits culprits_{/*keeps_all_moments=*/true};
};

TEST(Culprits, AreNotThoseThatOnlyHandALockOn) {
  LockScene scene;
  scene.Sleeps(1, 100, 200);
  scene.Sleeps(2, 100, 190);  // Outside the lock.

  EXPECT_THAT(scene.Wakes(1, 2, 190, 200), ElementsAre(Pair(1, 10)));
  scene.Sleeps(2, 200, 205);
  EXPECT_THAT(scene.Wakes(2, 3, 190, 205), ElementsAre(Pair(1, 10), Pair(2, 5)));
  EXPECT_THAT(scene.Wakes(3, 4, 120, 206),
              testing::Not(testing::Contains(Pair(2, testing::Gt(5)))));
}

TEST(Culprits, IncludeAHolderThatWaitsForAnotherLock) {
  LockScene scene;
  scene.Sleeps(1, 100, 200);

  EXPECT_THAT(scene.Wakes(1, 2, 100, 200, LockScene::kLock + 64), ElementsAre(Pair(1, 100)));
  EXPECT_THAT(scene.Wakes(2, 3, 150, 201), ElementsAre(Pair(2, 50)));
}

TEST(Culprits, KeepALongHoldThatEndedInAShortWaitWithoutAStack) {
  LockScene scene;
  scene.Sleeps(1, 100, 400);
  scene.handed_ns[1] = 401;

  EXPECT_THAT(scene.Wakes(1, 2, 100, 402), ElementsAre(Pair(1, 300)));
}

TEST(RecentPast, KeepsAllWeightWithinItsBoundAndTheLatestMomentsExact) {
  constexpr int64_t kTicks = 5000;
  RecentPast past;
  std::minstd_rand random(1);
  for (int64_t time = 0; time < kTicks; ++time) {
    past.Add({.start_ns = time, .end_ns = time, .weight_ns = 1}, random);
  }

  const auto weight_from = [&](int64_t from_ns) {
    std::vector<Doing> doings;
    past.Collect(from_ns, kTicks, doings);
    EXPECT_LE(doings.size(), RecentPast::kMaxDoings);
    double sum = 0;
    for (const Doing& doing : doings) sum += doing.weight_ns;
    return sum;
  };
  EXPECT_DOUBLE_EQ(weight_from(0), kTicks);
  EXPECT_NEAR(weight_from(kTicks - 1000), 1000, 1);
  EXPECT_DOUBLE_EQ(weight_from(kTicks - 2), 2);
}

}  // namespace
}  // namespace everflame
