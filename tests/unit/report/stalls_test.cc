#include "tests/unit/report/stall_scene.h"
#include "userspace/analysis/report/report.h"
#include "userspace/profile/time/longest_waits.h"

namespace everflame {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// Each case is judged as a recording, and as the history would keep it.
class Stalls : public testing::TestWithParam<bool> {
 protected:
  static std::vector<Finding> Find(const std::vector<TimedSample>& samples,
                                   const std::string& selector = "") {
    Profile profile = Marked(samples, 60);
    if (GetParam()) {
      for (Profile::Sample& sample : profile.samples) {
        std::erase_if(sample.moments, [](auto& moment) { return moment.length_ns < kLongWaitNs; });
      }
      KeepLongestWaits(profile);
    }
    std::vector<Finding> found = MakeReport(profile, *Selector::Parse(selector)).findings;
    std::erase_if(found, [](const Finding& finding) { return finding.kind != "stall"; });
    return found;
  }

  static TimedSample Naps(double ms, double every_ms, int tid = 1) {
    return {"serve;nap", "offcpu", OfThread(tid, "sleep"), Waits(0, ms, every_ms, 60'000)};
  }
};

INSTANTIATE_TEST_SUITE_P(InHistory, Stalls, testing::Bool());

TEST_P(Stalls, HaveTheirMomentAndTheHolderOfThatMoment) {
  std::vector<TimedSample> samples = HeldLock(Wait(30'000, 300));
  samples.push_back(Naps(50, 51));
  samples.push_back(Naps(50, 51, 2));
  samples.push_back({"serve;take", "offcpu", OfThread(2, "lock"), {Wait(30'020, 281)}});
  // At other times another thread holds the lock, for longer in all.
  for (TimedSample other : HeldLock({})) {
    other.moments = Waits(0, 1, 20, 29'000);
    other.labels[other.type == "offcpu" ? "waker" : "thread"] = "auditor";
    samples.push_back(other);
  }

  const std::vector<Finding> found = Find(samples);

  ASSERT_THAT(found, SizeIs(1));
  EXPECT_EQ(found[0].count, 1);
  EXPECT_EQ(found[0].longest_seconds, 0.3);
  EXPECT_NEAR(found[0].start_unix_seconds.value_or(0), ToSeconds(kStartUnixNs) + 30, 1e-6);
  EXPECT_DOUBLE_EQ(found[0].seconds, 0.581);
  EXPECT_EQ(found[0].function, "take");
  EXPECT_THAT(found[0].summary, HasSubstr("At 2026-03-01T00:00:30.000Z"));
  ASSERT_THAT(found[0].holders, SizeIs(1));
  EXPECT_EQ(found[0].holders[0].thread, "reloader");
  EXPECT_EQ(found[0].holders[0].function, "reload");
  EXPECT_NEAR(found[0].holders[0].state_seconds.at("disk"), 0.3, 1e-6);
  EXPECT_THAT(Find(samples, R"(thread="worker-2")"), SizeIs(1));
  EXPECT_THAT(Find(samples, R"(state="sleep")"), IsEmpty());
}

TEST_P(Stalls, StrikeInEveryStateThatHoldsAThreadUp) {
  for (const char* state : {"lock", "disk", "gc_pause", "throttled", "runqueue", "stopped"}) {
    const std::vector<Finding> found =
        Find({Naps(5, 6), {"serve;work", "offcpu", OfThread(1, state), Waits(9, 300, 20e3, 60e3)}});

    ASSERT_THAT(found, SizeIs(1)) << state;
    EXPECT_EQ(found[0].count, 3);
  }
  for (const char* state : {"sleep", "idle", "poll", "pipe"}) {
    EXPECT_THAT(Find({Naps(5, 6), {"rest", "offcpu", OfThread(1, state), {Wait(9, 300)}}}),
                IsEmpty());
  }
}

TEST_P(Stalls, OnASocketNeedQuickAnswersAtOtherTimes) {
  const auto with_answers = [](Moments answers) {
    answers.push_back(Wait(59'000, 900));
    return Find({Naps(5, 6), {"serve;ask", "offcpu", OfThread(1, "network"), answers}});
  };

  EXPECT_THAT(with_answers(Waits(0, 1, 100, 58'000)), SizeIs(1));
  EXPECT_THAT(with_answers(Waits(0, 50, 60, 58'000)), SizeIs(1));
  EXPECT_THAT(with_answers(Waits(0, 700, 10'000, 58'000)), IsEmpty());
  EXPECT_THAT(with_answers({}), IsEmpty());
}

TEST_P(Stalls, AreNotWaitsThatAreAlwaysLong) {
  const auto on_disk = [](double every_ms) {
    return TimedSample{"save", "offcpu", OfThread(1, "disk"), Waits(0, 300, every_ms, 60'000)};
  };

  EXPECT_THAT(Find({Naps(5, 6), on_disk(1000)}), IsEmpty());
  EXPECT_THAT(Find({Naps(9700, 10'000), on_disk(10'000)}), IsEmpty());
  EXPECT_THAT(Find({{"pack", "cpu", OfThread(1, "running"), Ticks(0, 55'000)}, on_disk(5000)}),
              IsEmpty());
}

TEST_P(Stalls, AreNotTheWaitsOfABatchJobOrAStart) {
  for (const char* stack : {"org.apache.spark.executor.Executor$TaskRunner.run;read",
                            "main;java.lang.ClassLoader.loadClass;read"}) {
    EXPECT_THAT(Find({Naps(5, 6), {stack, "offcpu", OfThread(1, "lock"), {Wait(9, 300)}}}),
                IsEmpty());
  }
}

TEST_P(Stalls, OnAJavaMonitorLastThroughTimeoutsAndHandOvers) {
  std::vector<TimedSample> samples = HeldLock(Wait(30'100, 200));
  samples[0].labels["waker"] = "worker-2";
  samples[2].labels["waiter"] = "worker-2";
  samples.push_back({"serve;take",
                     "offcpu",
                     OfThread(1, "lock", {{"waker", "[timer]"}}),
                     {Wait(30'000, 30), Wait(30'030.1, 69.8)}});
  samples.push_back(Naps(5, 6));

  const std::vector<Finding> found = Find(samples);

  ASSERT_THAT(found, SizeIs(1));
  EXPECT_EQ(found[0].longest_seconds, 0.3);
  EXPECT_EQ(found[0].count, 1);
  ASSERT_THAT(found[0].holders, SizeIs(1));
  EXPECT_EQ(found[0].holders[0].function, "reload");
}

TEST_P(Stalls, AreNotTheLastSafepointOfAJvm) {
  const auto with_exit_at = [](double ms) {
    return Find({Naps(5, 6),
                 {"serve", "offcpu", OfThread(1, "safepoint"), {Wait(59'000, 330)}},
                 {"exit;zap_other_threads;try_to_wake_up",
                  "wakeup",
                  OfThread(9, "running"),
                  {Wait(ms - 50, 50)}}});
  };

  EXPECT_THAT(with_exit_at(59'330), IsEmpty());
  EXPECT_THAT(with_exit_at(59'900), SizeIs(1));
}

TEST(StallsOfARecording, AreJoinedFromPiecesButNotMadeOfUnseenTime) {
  const TimedSample naps{"nap", "offcpu", OfThread(1, "sleep"), Waits(0, 5, 6, 10'000)};
  Profile::Moment unseen = Wait(1000, 500);
  unseen.weight = kMillisecond;

  const std::vector<Finding> found =
      MakeReport(
          Marked({naps,
                  {"take", "offcpu", OfThread(1, "lock"), {Wait(5000, 90)}},
                  {"take", "offcpu", OfThread(1, "lock", {{"waker", "x"}}), {Wait(5090, 60)}},
                  {"save", "offcpu", OfThread(1, "disk"), {unseen}}},
                 10))
          .findings;

  ASSERT_THAT(found, SizeIs(1));
  EXPECT_EQ(found[0].longest_seconds, 0.15);
  EXPECT_THAT(found[0].summary, HasSubstr("5.000 s into the recording"));
}

}  // namespace
}  // namespace everflame
