#include "userspace/collector/record/culprits.h"

#include <gmock/gmock.h>

#include <map>

#include "tests/unit/profile/test_profiles.h"
#include "userspace/collector/build/idle_waiters.h"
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
    culprits_.Blame(wait,
                    {Who(waker),
                     static_cast<uint64_t>(waker),
                     {.handed_ns = handed_ns[waker], .giver_key = giver, .futex = futex}},
                    samples);
    handed_ns[waiter] = to_ns;
    std::map<pid_t, int64_t> blamed;
    for (const RawSample& sample : samples) {
      if (sample.amount_type == names::kCulprit) blamed[sample.tid] += sample.amount;
    }
    return blamed;
  }

  std::map<pid_t, uint64_t> handed_ns;
  uint64_t giver = 0;
  uint64_t futex = 0x2000;  // Not the lock itself, as in a JVM.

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

TEST(Culprits, AreFoundThroughAHandOverWithoutAStack) {
  LockScene scene;
  scene.Sleeps(1, 100, 400);
  scene.Sleeps(3, 100, 399);  // Outside the lock.
  scene.handed_ns[3] = 401;
  scene.giver = 1;

  EXPECT_THAT(scene.Wakes(3, 2, 100, 402), ElementsAre(Pair(1, 300)));
}

TEST(Culprits, KeepALongHoldThatEndedInAShortWaitForAnotherMutex) {
  LockScene scene;
  scene.futex = LockScene::kLock;
  scene.Sleeps(1, 100, 400);
  scene.handed_ns[1] = 401;

  EXPECT_THAT(scene.Wakes(1, 2, 100, 402), ElementsAre(Pair(1, 300)));
}

TEST(Culprits, AreNotThreadsThatEndAWaitForALockByExiting) {
  LockScene scene;
  scene.Sleeps(1, 100, 200);
  scene.futex = 0;

  EXPECT_THAT(scene.Wakes(1, 2, 100, 200), testing::IsEmpty());
}

TEST(IdleWaiters, HaveCulpritsOnlyIfTheyKeptAnotherThreadWaiting) {
  const auto waits = [](const std::string& thread, const std::string& idle) {
    return TestSample{
        "park", {1, 0, 0}, {{"pid", "1"}, {"thread", thread}, {"state", "idle"}, {"idle", idle}}};
  };
  const auto keeps_waiting = [](const std::string& thread, const std::string& stack,
                                const std::string& state, const std::string& waiter) {
    return TestSample{stack,
                      {0, 0, 1},
                      {{"pid", "1"},
                       {"thread", thread},
                       {"state", state},
                       {"waiter", waiter},
                       {"waiter_pid", "1"},
                       {"waiter_function", "park"},
                       {"waiter_state", "idle"}}};
  };
  TestSample wakeup = keeps_waiting("main", "submit", "running", "pool-1");
  wakeup.values = {0, 1, 0};
  Profile profile = MakeProfile(
      {waits("task", "false"), waits("helper", "true"), waits("pool-1", "true"), wakeup,
       keeps_waiting("helper", "park", "idle", "task"),
       keeps_waiting("reader", "read", "disk", "helper"),
       keeps_waiting("main", "think", "running", "pool-1")},
      {{"offcpu", "nanoseconds"}, {"wakeup", "nanoseconds"}, {"culprit", "nanoseconds"}});

  FollowIdleWaits(profile);

  std::vector<std::string> culprits;
  for (const Profile::Sample& sample : profile.samples) {
    if (sample.values[2] > 0) culprits.push_back(profile.LabelValue(sample, "thread"));
    if (sample.values[1] > 0) EXPECT_EQ(profile.LabelValue(sample, "idle"), "true");
  }
  EXPECT_THAT(culprits, ElementsAre("helper", "reader"));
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
