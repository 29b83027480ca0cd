#include <gtest/gtest.h>

#include <map>
#include <random>

#include "userspace/base/clock.h"
#include "userspace/collector/build/wait_reason.h"
#include "userspace/collector/record/thread_ledger.h"
#include "userspace/collector/session/rate_controller.h"
#include "userspace/runtime/hotspot/hotspot.h"
#include "userspace/targets/code_map.h"

namespace everflame {
namespace {

constexpr int64_t kMs = kMillisecond;
constexpr SamplingRates kRates{.cpu_period_ns = 10 * kMs, .wait_threshold_ns = kMs};

enum Place { kWork, kShortWait, kLongWait, kNoStack };

// Plays the kernel's part for one thread: keeps exact totals, and sends the ledger samples.
class SimulatedThread {
 public:
  explicit SimulatedThread(uint32_t seed, double loss = 0)
      : random_(seed), loss_(loss), until_tick_ns_(Below(kRates.cpu_period_ns)) {}

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  void Run(int64_t length_ns) {
    now_ns_ += length_ns;
    truth.cpu_ns += length_ns;
    for (until_tick_ns_ -= length_ns; until_tick_ns_ < 0; until_tick_ns_ += kRates.cpu_period_ns) {
      if (!IsLost()) ledger_.AddTick({.syscall = kWork}, kRates.cpu_period_ns);
    }
  }
  void RunUnsampled(int64_t length_ns) {
    now_ns_ += length_ns;
    truth.cpu_ns += length_ns;
  }
  void RunWithTheClockStopped(int64_t length_ns) { now_ns_ += length_ns; }
  void Block(int64_t length_ns) {
    now_ns_ += length_ns;
    truth.blocked_ns += length_ns;
    blocked_ns_ += length_ns;
  }
  void Resume(Place place, int64_t runqueue_ns = 0) {
    now_ns_ += runqueue_ns;
    truth.runqueue_ns += runqueue_ns;
    const Wait wait{now_ns_, std::exchange(blocked_ns_, 0), runqueue_ns};
    if (Below(kRates.wait_threshold_ns) >= wait.length_ns() || IsLost()) return;
    const int64_t weight_ns = std::max(wait.length_ns(), kRates.wait_threshold_ns);
    const int64_t blocked_ns = weight_ns == wait.length_ns()
                                   ? wait.blocked_ns
                                   : weight_ns * wait.blocked_ns / wait.length_ns();
    ledger_.AddWait({.syscall = place}, wait, {blocked_ns, weight_ns - blocked_ns});
  }
  void RunAndWaitBriefly(int times) {
    for (int i = 0; i < times; ++i) {
      Run(Below(kMs));
      Block(1 + Below(kMs / 2));
      Resume(kShortWait, Below(kMs / 10));
    }
  }

  void Sweep(std::optional<SampleKey> waiting_in = std::nullopt, bool exited = false) {
    ledger_.Settle({.totals = truth,
                    .wait = {.end_ns = now_ns_, .blocked_ns = blocked_ns_},
                    .waiting_in = std::move(waiting_in),
                    .is_final = exited,
                    .unseen = {.syscall = kNoStack},
                    .all_cpus_sampled = all_cpus_sampled,
                    .lost_cpu = [this] { return machine; }},
                   kRates, [this](const RawSample& sample) {
                     reported.cpu_ns += sample.cpu_ns;
                     reported.blocked_ns += sample.blocked_ns;
                     reported.runqueue_ns += sample.runqueue_ns;
                     interrupt_ns += sample.interrupt_ns;
                     wall_ns_at[sample.key.syscall] +=
                         sample.cpu_ns + sample.blocked_ns + sample.runqueue_ns;
                   });
  }
  void Exit() { Sweep(std::nullopt, /*exited=*/true); }

  int64_t UnreportedNs() const {
    return now_ns_ - reported.cpu_ns - reported.blocked_ns - reported.runqueue_ns;
  }

  LostCpu machine;
  bool all_cpus_sampled = true;
  ThreadTimes truth, reported;
  int64_t interrupt_ns = 0;
  std::map<int, int64_t> wall_ns_at;

 private:
  bool IsLost() { return std::bernoulli_distribution(loss_)(random_); }

  std::mt19937_64 random_;
  double loss_;
  int64_t until_tick_ns_;
  int64_t now_ns_ = 0;
  int64_t blocked_ns_ = 0;  // Of the wait in progress.
  ThreadLedger ledger_{0};
};

TEST(ThreadLedger, CpuAndOffCpuAddUpToTheLifetimeEvenIfSamplesAreLost) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    SimulatedThread thread(seed, /*loss=*/0.25 * (seed % 3));
    for (int period = 0; period < 5; ++period) {
      thread.RunAndWaitBriefly(1000);
      thread.Block(thread.Below(kSecond));
      thread.Sweep(SampleKey{.syscall = kLongWait});
      thread.Block(thread.Below(100 * kMs));
      thread.Resume(kLongWait, thread.Below(kMs));
    }
    thread.RunAndWaitBriefly(1000);
    thread.Exit();

    EXPECT_LE(std::abs(thread.UnreportedNs()), 100);  // Rounding.
    EXPECT_LE(std::abs(thread.reported.cpu_ns - thread.truth.cpu_ns), 100);
    EXPECT_LE(std::abs(thread.reported.runqueue_ns - thread.truth.runqueue_ns), 100);
  }
}

TEST(ThreadLedger, AWaitAcrossCheckpointsIsReportedAsItPassesAndOnlyOnce) {
  SimulatedThread thread(1);
  for (int64_t seconds = 1; seconds <= 3; ++seconds) {
    thread.Block(kSecond);
    thread.Sweep(SampleKey{.syscall = kLongWait});
    EXPECT_EQ(thread.wall_ns_at[kLongWait], seconds * kSecond);
  }
  thread.Block(500 * kMs);
  thread.Resume(kLongWait, 7 * kMs);
  thread.Exit();

  EXPECT_EQ(thread.reported.blocked_ns, 3500 * kMs);
  EXPECT_EQ(thread.reported.runqueue_ns, 7 * kMs);
}

TEST(ThreadLedger, ScalingLeavesMeasuredWaitsAlone) {
  SimulatedThread thread(2);
  thread.RunAndWaitBriefly(500);
  thread.Block(40 * kMs);
  thread.Resume(kLongWait);
  thread.Exit();

  EXPECT_EQ(thread.wall_ns_at[kLongWait], 40 * kMs);
}

TEST(ThreadLedger, StolenTimeIsRunqueueTimeWhereTheThreadRan) {
  SimulatedThread thread(3);
  thread.machine.stolen_ns = kSecond;
  for (int64_t period = 1; period <= 3; ++period) {
    thread.Run(700 * kMs);
    thread.RunWithTheClockStopped(300 * kMs);
    thread.Sweep();
    EXPECT_EQ(thread.reported.runqueue_ns, period * 300 * kMs);
    EXPECT_EQ(thread.wall_ns_at[kWork], period * kSecond);
  }
}

TEST(ThreadLedger, InterruptTimeIsNotRunqueueTime) {
  SimulatedThread thread(3);
  thread.machine = {.stolen_ns = kSecond, .interrupt_ns = 2 * kSecond};
  thread.Run(700 * kMs);
  thread.RunWithTheClockStopped(300 * kMs);
  thread.Sweep();

  EXPECT_NEAR(thread.reported.runqueue_ns, 100 * kMs, 1);
  EXPECT_NEAR(thread.interrupt_ns, 200 * kMs, 1);
}

TEST(ThreadLedger, AClockThatLagsMakesNoRunqueueTimeAndCatchesUp) {
  SimulatedThread thread(3);
  thread.Run(100 * kMs);
  thread.RunWithTheClockStopped(900 * kMs);
  thread.Sweep();
  thread.truth.cpu_ns += 900 * kMs;
  thread.Run(100 * kMs);
  thread.Sweep();

  EXPECT_EQ(thread.reported.runqueue_ns, 0);
  EXPECT_EQ(thread.reported.cpu_ns, 1100 * kMs);
}

TEST(ThreadLedger, ThreadsTooShortForASampleEachHaveTheirOwnTime) {
  int without_stack = 0;
  for (uint32_t seed = 0; seed < 1000; ++seed) {
    SimulatedThread thread(seed);
    thread.Run(3 * kMs);
    thread.Block(kMs / 4);
    thread.Resume(kShortWait);
    thread.Exit();
    ASSERT_EQ(thread.reported.cpu_ns, thread.truth.cpu_ns);
    ASSERT_EQ(thread.reported.blocked_ns, thread.truth.blocked_ns);
    without_stack += thread.wall_ns_at[kWork] == 0 ? 1 : 0;
  }
  EXPECT_NEAR(without_stack, 700, 50);
}

TEST(ThreadLedger, AFewSamplesDoNotStandForTimeOnACpuThatIsNotSampled) {
  SimulatedThread thread(5);
  thread.Run(20 * kMs);
  thread.RunUnsampled(5 * kSecond);
  thread.Sweep();

  EXPECT_EQ(thread.wall_ns_at[kWork], 20 * kMs);
  EXPECT_EQ(thread.wall_ns_at[kNoStack], 5 * kSecond);
}

TEST(ThreadLedger, SamplesStandForLittleMoreThanTheirWeightIfSomeCpusAreLeftOut) {
  SimulatedThread thread(6);
  thread.all_cpus_sampled = false;
  thread.Run(400 * kMs);
  thread.RunUnsampled(400 * kMs);
  thread.Sweep();

  EXPECT_EQ(thread.wall_ns_at[kNoStack], 400 * kMs);
}

TEST(ThreadLedger, AWaitThatASweepSawWithoutAStackCostsLaterWaitsNothing) {
  SimulatedThread thread(4);
  thread.Block(9 * kSecond);
  thread.Sweep();
  thread.Resume(kLongWait);
  for (int period = 0; period < 3; ++period) {
    thread.RunAndWaitBriefly(12000);
    thread.Sweep();
  }
  EXPECT_LE(std::abs(thread.UnreportedNs()), 100);
}

TEST(RateController, BringsAFloodOfWaitsWithinTheBudgetAndRecovers) {
  RateController controller(kRates, /*wait_stacks_per_second=*/100, 0);
  int64_t now_ns = 0;
  // Threads that are always in short waits send one stack for each threshold of time.
  const auto stacks_per_second = [&](int64_t threads) {
    return threads * kSecond / controller.rates().wait_threshold_ns;
  };
  const auto live = [&](int64_t threads) {
    for (int step = 0; step < 40; ++step) {
      controller.Observe(now_ns += kSecond / 2, stacks_per_second(threads) / 2, 0, 0);
    }
  };
  live(50);
  EXPECT_LE(stacks_per_second(50), 100);
  EXPECT_GE(stacks_per_second(50), 50);
  live(1'000'000);
  EXPECT_LE(controller.rates().wait_threshold_ns / 16, INT32_MAX);  // As the kernel keeps it.
  live(0);
  EXPECT_EQ(controller.rates().wait_threshold_ns, kRates.wait_threshold_ns);
}

TEST(RateController, RecoversAsFastWhenItIsSeldomAsked) {
  RateController controller(kRates, 100, 0);
  int64_t now_ns = 0;
  while (controller.rates().wait_threshold_ns < kSecond) {
    controller.Observe(now_ns += kSecond, 1'000'000, 0, 0);
  }
  for (int step = 0; step < 6; ++step) controller.Observe(now_ns += 2 * kSecond, 0, 0, 0);
  EXPECT_EQ(controller.rates().wait_threshold_ns, kRates.wait_threshold_ns);
}

TEST(RateController, ReactsEarlyToABurstOfShedWaits) {
  RateController controller(kRates, 100, 0);
  controller.Observe(70 * kMs, 0, /*shed_waits=*/500, 0);
  EXPECT_GT(controller.rates().wait_threshold_ns, kRates.wait_threshold_ns);
}

TEST(RateController, HalvesTheRateOnLossAndRestoresItLater) {
  RateController controller(kRates, 100, 0);
  const auto period_at = [&](int64_t seconds, uint64_t lost_ticks) {
    controller.Observe(seconds * kSecond, 0, 0, lost_ticks);
    return controller.rates().cpu_period_ns;
  };
  EXPECT_EQ(period_at(1, 1), 20 * kMs);
  EXPECT_EQ(period_at(2, 1), 40 * kMs);
  EXPECT_EQ(period_at(3, 0), 40 * kMs);
  EXPECT_EQ(period_at(10, 0), 20 * kMs);
  EXPECT_EQ(period_at(20, 0), 10 * kMs);
  EXPECT_EQ(period_at(30, 0), 10 * kMs);
  for (int second = 31; second < 40; ++second) period_at(second, 1);
  EXPECT_EQ(period_at(40, 1), 100 * kMs);
}

TEST(RateController, LeavesOffWhatIsOff) {
  RateController controller({}, 100, 0);
  controller.Observe(kSecond, 9999, 9999, 9999);
  EXPECT_EQ(controller.rates().cpu_period_ns, 0);
  EXPECT_EQ(controller.rates().wait_threshold_ns, 0);
}

TEST(WaitReason, TellsAJvmsLocksFromItsOtherWaits) {
  const std::string locks = "java.util.concurrent.locks.";
  const std::string park = "sun.misc.Unsafe.park";
  const std::string acquire = locks + "AbstractQueuedSynchronizer.acquire";
  const std::string await = locks + "AbstractQueuedSynchronizer$ConditionObject.await";
  const std::pair<std::vector<std::string>, std::string_view> cases[] = {
      {{"ObjectMonitor::EnterI", "Shop.buy"}, "lock"},
      {{"ObjectMonitor::ReenterI", "ObjectMonitor::wait", "java.lang.Object.wait"}, "lock"},
      {{"ObjectMonitor::wait", "java.lang.Object.wait"}, "idle"},
      {{"libjvm.so+0x10", "java.lang.Thread.sleepNanos0"}, "sleep"},
      {{park, locks + "LockSupport.park", acquire, locks + "ReentrantLock.lock"}, "lock"},
      {{park, locks + "StampedLock.acquireRead"}, "lock"},
      {{park, acquire, await}, "lock"},
      {{park, await, "java.util.concurrent.LinkedBlockingQueue.take"}, "idle"},
      {{park, acquire, "java.util.concurrent.CountDownLatch.await"}, "idle"}};
  for (const auto& [callers, state] : cases) {
    std::vector<std::string_view> user = {"pthread_cond_wait"};
    user.insert(user.end(), callers.begin(), callers.end());
    EXPECT_EQ(
        WaitReason({.syscall = "futex", .user_functions = user, .runtimes = {&HotSpotRuntime()}}),
        state)
        << callers.back();
  }
}

TEST(WaitReason, FollowsTheMostTellingEvidence) {
  using enum WaitHint;
  const struct {
    std::string_view syscall;
    WaitHint hint;
    std::vector<std::string_view> kernel, user;
    std::string_view state;
  } cases[] = {
      {"read", kSocket, {}, {}, "network"},
      {"read", kPipe, {}, {}, "pipe"},
      {"read", kNone, {"schedule", "n_tty_read"}, {}, "other"},
      {"", kIoWait, {}, {}, "disk"},
      {"", kNone, {"schedule", "rwsem_down_read_slowpath"}, {}, "lock"},
      {"epoll_wait", kNone, {"sock_poll"}, {}, "poll"},
      {"restart_syscall", kNone, {"schedule", "do_nanosleep"}, {}, "sleep"},
      {"futex", kNone, {}, {}, "idle"},
      {"futex", kContendedFutex, {}, {}, "lock"},
      {"futex", kContendedFutex, {}, {"std::sync::Condvar::wait"}, "idle"},
      {"futex", kNone, {}, {"__lll_lock_wait", "pthread_cond_wait"}, "lock"},
      {"read", kSocket, {"__schedule", "schedule", "ptrace_stop.part.0"}, {}, "stopped"},
      {"futex", kNone, {"schedule", "get_signal"}, {"pthread_cond_wait"}, "stopped"},
      {"", kNone, {"schedule", "pipe_write", "do_coredump", "get_signal"}, {}, "pipe"},
  };
  for (const auto& [syscall, hint, kernel, user, state] : cases) {
    EXPECT_EQ(WaitReason({syscall, hint, kernel, user}), state) << syscall;
  }
}

TEST(CodeMap, EachAddressKeepsTheFileAndOffsetThatWereMappedThereLast) {
  BinaryCache binaries(/*max_descriptors=*/16, /*max_rule_bytes=*/1 << 20);
  std::mt19937 random(5);
  CodeMap map;
  std::map<uint64_t, std::pair<uint64_t, uint64_t>> expected;
  for (uint64_t inode = 1; inode <= 200; ++inode) {
    const uint64_t start = random() % 100;
    const uint64_t end = start + 1 + random() % 20;
    ASSERT_TRUE(
        map.Add({.start = start, .end = end, .file_offset = 1000, .inode = inode}, binaries));
    for (uint64_t at = start; at < end; ++at) expected[at] = {inode, 1000 + at - start};
    for (uint64_t at = 0; at < 125; ++at) {
      const CodeMap::Entry* entry = map.Find(at);
      ASSERT_EQ(entry != nullptr, expected.contains(at));
      if (entry == nullptr) continue;
      const Mapping found = entry->ToMapping();
      ASSERT_EQ(std::pair(found.inode, found.file_offset + at - found.start), expected[at]);
    }
  }
}

TEST(CodeMap, WhenFullRefusesToGrowButStillReplaces) {
  BinaryCache binaries(/*max_descriptors=*/16, /*max_rule_bytes=*/1 << 20);
  CodeMap map;
  constexpr size_t kRoom = CodeMap::kMaxBytes / sizeof(CodeMap::Entry);
  for (uint64_t i = 0; i < kRoom; ++i) {
    ASSERT_TRUE(map.Add({.start = 10 * i, .end = 10 * i + 5}, binaries));
  }
  EXPECT_FALSE(map.Add({.start = 6, .end = 8}, binaries));
  EXPECT_EQ(map.Find(6), nullptr);
  EXPECT_TRUE(map.Add({.start = 0, .end = 15}, binaries));
  EXPECT_EQ(map.entries().size(), kRoom - 1);
}

TEST(CodeMap, ACopyCostsNothingUntilItChanges) {
  BinaryCache binaries(/*max_descriptors=*/16, /*max_rule_bytes=*/1 << 20);
  CodeMap parent;
  parent.Add({.start = 0, .end = 5}, binaries);
  CodeMap child = parent;
  EXPECT_EQ(child.OwnBytes(), 0U);

  child.Add({.start = 10, .end = 15}, binaries);

  EXPECT_GT(child.OwnBytes(), parent.OwnBytes());
  EXPECT_EQ(parent.Find(10), nullptr);
}

}  // namespace
}  // namespace everflame
