#include "userspace/analysis/report/report.h"

#include <nlohmann/json.hpp>

#include "tests/unit/report/scene.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/view/selector.h"
#include "userspace/render/report_json.h"
#include "userspace/render/report_text.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Scene Workers(const std::vector<double>& busy_seconds) {
  Scene scene;
  for (size_t i = 0; i < busy_seconds.size(); ++i) {
    scene.Thread(fmt::format("Score ({}/8)", i)).Runs("start;score", busy_seconds[i]);
  }
  return scene;
}

TEST(Findings, TellAPinnedThreadFromSkewAndFromEvenWork) {
  EXPECT_THAT(Kinds(Workers({10, 0, 0, 0}).report()), ElementsAre("pinned_thread"));
  EXPECT_THAT(Kinds(Workers({10, 1, 1, 1}).report()), ElementsAre("skew"));
  EXPECT_THAT(Kinds(Workers({5, 1, 1, 1}).report()), ElementsAre("skew"));
  EXPECT_THAT(Kinds(Workers({10, 10, 10, 10}).report()), IsEmpty());
  EXPECT_THAT(Kinds(Workers({10, 8, 8, 7}).report()), IsEmpty());
  EXPECT_THAT(Kinds(Workers({1, 0.1, 0.1, 0.1}).report()), IsEmpty());

  Scene other_work = Workers({1, 1, 1});
  other_work.Thread("Score (7/8)").Runs("start;retry", 10);
  EXPECT_THAT(Kinds(other_work.report()), ElementsAre("pinned_thread"));
}

TEST(Findings, GiveTheNumbersAndTheStackWithoutTheRuntimesInsides) {
  const std::string stack =
      "start;pay;pthread_mutex_lock@libc.so.6;futex_wait@libc.so.6;schedule@[kernel]";
  Scene scene;
  scene.Thread("w1").Runs("start;pay", 4).Waits("lock", stack, 6);
  scene.Thread("w2").Runs("start;pay", 4).Waits("lock", stack, 5);

  const Finding lock = scene.report().findings.at(0);
  EXPECT_EQ(lock.summary,
            "2 threads \"w*\" waited 11.0 s for a lock in pay, while the whole process ran for "
            "8.0 s.");
  EXPECT_DOUBLE_EQ(lock.seconds, 11);
  EXPECT_THAT(lock.stack, ElementsAre("pthread_mutex_lock", "pay", "start"));
}

TEST(Findings, CountAStopOnceHoweverManyThreadsItHolds) {
  Scene scene;
  scene.Thread("w1").Waits("stopped", "start;pay", 3);
  scene.Thread("w2").Waits("stopped", "start;serve", 3, "epoll_wait");

  const Report report = scene.report();
  ASSERT_THAT(Kinds(report), ElementsAre("stopped"));
  EXPECT_DOUBLE_EQ(report.findings[0].seconds, 3);
  EXPECT_DOUBLE_EQ(report.processes[0].state_seconds.at("stopped"), 6);
  scene.Drop("tid");
  scene.Drop("thread");
  EXPECT_DOUBLE_EQ(scene.report().findings.at(0).seconds, 3);
  EXPECT_THAT(Kinds(Scene().Thread("w").Waits("stopped", "start", 0.5).report()), IsEmpty());
}

TEST(Findings, BlameNoFunctionForTimeWithoutAStack) {
  const Report some = Scene().Thread("w").Runs("[no stack]", 8).Runs("start;pay", 2).report();
  EXPECT_THAT(some.findings.at(0).summary, testing::EndsWith("; 20 % of it in pay."));
  ASSERT_EQ(some.hotspots.at(0).rows.size(), 1);
  EXPECT_EQ(some.hotspots[0].rows[0].name, "pay");
  EXPECT_DOUBLE_EQ(some.hotspots[0].total, 10);
  EXPECT_DOUBLE_EQ(some.trust.no_stack_share, 0.8);
  EXPECT_THAT(ReportText(some), HasSubstr("No stack was seen for 80 % of the CPU time."));

  const Report all = Scene().Thread("w").Runs("[no stack]", 10).report();
  EXPECT_THAT(all.findings.at(0).summary, testing::EndsWith("of a core for 10.0 s."));
  EXPECT_THAT(all.findings[0].stack, IsEmpty());
  EXPECT_THAT(ReportText(all), Not(HasSubstr("[no stack]")));
}

TEST(Findings, TellADeadlockFromALockThatOthersGet) {
  Scene scene;
  scene.Thread("a").Waits("lock", "start;pay", 10);
  EXPECT_THAT(Kinds(scene.report()), ElementsAre("stuck"));

  scene.Thread("b").Runs("start;pay", 5);
  EXPECT_THAT(Kinds(scene.report()), ElementsAre("lock"));
}

TEST(Findings, PutACauseBeforeItsSymptoms) {
  Scene scene;
  scene.Thread("writer").Runs("start;log;write@libc.so.6", 4, "write");
  scene.Runs("start;log", 1).Waits("runqueue", "start;log", 5);

  EXPECT_THAT(Kinds(scene.report()), ElementsAre("syscall", "pinned_thread", "runqueue"));
}

TEST(Findings, CountAPauseOnceHoweverManyThreadsItStops) {
  const auto paused_for = [](double seconds) {
    Scene scene;
    scene.Thread("GC Thread#0", "gc").Runs("start;mark", 1.5);
    for (int i = 0; i < 10; ++i) scene.Thread("w").Runs("a", 1).Waits("gc_pause", "a", seconds);
    return scene.report();
  };

  EXPECT_THAT(Kinds(paused_for(0.5)), IsEmpty());
  EXPECT_THAT(paused_for(2).findings.at(0).summary, HasSubstr("for 2.0 s (20 % of the time)"));
}

TEST(Findings, DoNotCallABusyCompilerPinned) {
  EXPECT_THAT(Kinds(Scene().Thread("C2", "jit").Runs("compile", 10).report()), ElementsAre("jit"));
}

TEST(Findings, NameNoThreadOfThoseThatHistoryPooled) {
  Scene scene;
  scene.Thread("worker-*").Runs("start;score", 10);
  scene.Drop("tid");

  EXPECT_THAT(Kinds(scene.report()), IsEmpty());
  EXPECT_DOUBLE_EQ(scene.report().processes.at(0).groups.at(0).state_seconds.at("running"), 10);
}

TEST(Groups, CountPooledThreadsByTheirTime) {
  Scene scene;
  scene.Thread("worker-*").Runs("start;score", 70);
  scene.Drop("tid");

  EXPECT_EQ(scene.report().processes.at(0).threads, 7);
  EXPECT_EQ(scene.report().processes.at(0).groups.at(0).threads, 7);
}

TEST(Findings, JudgeAProcessByItsOwnLifeInALongRange) {
  Profile profile = Workers({10}).profile();
  profile.duration_ns *= 3;
  EXPECT_THAT(Kinds(MakeReport(profile)), ElementsAre("pinned_thread"));

  profile.duration_ns *= 100;
  EXPECT_THAT(Kinds(MakeReport(profile)), IsEmpty());
}

TEST(Waits, ForWorkAreSetApartFromThoseThatMatter) {
  const auto matters = [](const std::string& state, const std::string& stack, const char* call) {
    const Report report = Scene().Thread("t").Waits(state, stack, 10, call).report();
    return report.processes.at(0).idle_seconds == 0;
  };
  const std::string pool = kInPool;

  EXPECT_FALSE(matters("idle", pool + "java.util.concurrent.ThreadPoolExecutor.getTask", "futex"));
  EXPECT_FALSE(matters("idle", pool + "loop;java.util.concurrent.DelayQueue.take", "futex"));
  EXPECT_FALSE(matters("poll", pool + "io.netty.channel.nio.NioEventLoop.run", "epoll_wait"));
  EXPECT_FALSE(matters("network", "listen", "accept4"));
  EXPECT_FALSE(matters("sleep", "tick", "nanosleep"));
  EXPECT_TRUE(matters("idle", pool + "pay;java.util.concurrent.FutureTask.get", "futex"));
  EXPECT_TRUE(matters("sleep", pool + "retry", "futex"));
  EXPECT_TRUE(matters("network", "query", "recvfrom"));
  EXPECT_TRUE(matters("pipe", "log", "write"));
}

TEST(Waits, OnAPipeAreStuckAloneAndIdleInAPool) {
  Scene scene;
  scene.Thread("a").Waits("pipe", "start;next", 10, "read");
  EXPECT_THAT(Kinds(scene.report()), ElementsAre("stuck"));

  scene.Thread("b").Waits("pipe", "start;next", 10, "read");
  EXPECT_THAT(Kinds(scene.report()), IsEmpty());
}

TEST(Groups, HaveSelectorsThatSelectJustTheirThreads) {
  Scene scene;
  for (const char* name : {"a (1/2)", "a (2/2)", "a.+1", "ab1", "\"\\\n[1", "plain\x1b"}) {
    scene.Thread(name).Runs("work", 1);
  }
  const Profile profile = scene.profile();
  const Report report = MakeReport(profile);

  ASSERT_EQ(report.processes.at(0).groups.size(), 5U);
  for (const GroupTimes& group : report.processes[0].groups) {
    const absl::StatusOr<Selector> selector = Selector::Parse(group.selector);
    ASSERT_TRUE(selector.ok()) << group.selector;
    const auto selected = std::ranges::count_if(profile.samples, [&](const auto& sample) {
      return sample.values[0] > 0 && selector->Matches(profile, sample);
    });
    EXPECT_EQ(selected, group.threads) << group.selector;
  }
}

TEST(Trust, SumsTheLossesOfMergedWindowsAndFindsCutStacks) {
  Profile window = Scene().Thread("t").Runs("[truncated];a", 1).Runs("start;b", 3).profile();
  window.omissions = {.lost_samples = {{"ring_full", 7}}, .discarded = {{"names", 1}}};
  window.comments = {"A warning."};
  ProfileMerger merger;
  ASSERT_TRUE(merger.Add(window).ok() && merger.Add(window).ok());

  const Trust trust = MakeReport(std::move(merger).Build()).trust;
  EXPECT_EQ(trust.lost_samples, 14);
  EXPECT_DOUBLE_EQ(trust.truncated_share, 0.25);
  EXPECT_THAT(trust.warnings, ElementsAre("A warning."));
}

TEST(Trust, SaysWhyStacksWereCut) {
  Profile profile = Scene().Thread("t").Runs("[truncated];a", 1).Runs("start;b", 3).profile();
  profile.omissions.truncated_stacks = {{"bad_frame", 2}, {"too_deep", 90}};

  const Trust trust = MakeReport(profile).trust;
  EXPECT_EQ(trust.truncated_stacks,
            (std::map<std::string, int64_t>{{"bad_frame", 2}, {"too_deep", 90}}));
  EXPECT_THAT(trust.blind_spots.at(0).note,
              HasSubstr("deeper than --max-depth. Record with a larger"));
  EXPECT_THAT(trust.warnings, IsEmpty());
}

TEST(Trust, RepeatsTheWarningsOfARecordingExceptAtItsEnd) {
  Profile profile = Workers({1}).profile();
  profile.comments = {"A warning."};
  const Report report = MakeReport(profile);

  EXPECT_THAT(ReportText(report), HasSubstr("A warning."));
  EXPECT_THAT(ReportJson(report), HasSubstr(R"("notes":["A warning."])"));
  EXPECT_THAT(ReportHeadlines(report), Not(HasSubstr("A warning.")));
}

TEST(ForeignProfiles, ShowGosCollectorWithoutAnyLabel) {
  Profile profile = MakeProfile(
      {{"runtime.gcBgMarkWorker;runtime.scanobject", {400}}, {"main.main;main.serve", {600}}},
      {{"samples", "count"}});
  profile.period_type = {"cpu", "nanoseconds"};
  profile.period = 10'000'000;
  profile.duration_ns = 10'000'000'000;

  const Report report = MakeReport(profile);
  EXPECT_THAT(Kinds(report), ElementsAre("gc"));
  EXPECT_DOUBLE_EQ(report.findings.at(0).seconds, 4);
  EXPECT_THAT(report.trust.blind_spots.at(0).note, HasSubstr("no off-CPU time and no threads"));
}

TEST(ForeignProfiles, OfPlainCountsGetHotspotsAndAReason) {
  EXPECT_EQ(ReportText(MakeReport(*DecodeFolded("main;a 30\nmain;b 10\n"))),
            "Too little data for findings.\n"
            "- The profile has no CPU or off-CPU time, so it cannot show what threads did.\n\n"
            "Most samples (40 in all)\n"
            "         30  75.0 %  a\n"
            "         10  25.0 %  b\n\n"
            "Trust: 0.0 % in cut stacks.\n");
}

TEST(ReportText, TellsNoFindingsFromTooLittleToJudge) {
  Profile profile = Workers({1}).profile();
  EXPECT_THAT(ReportText(MakeReport(profile)), HasSubstr("No findings."));

  for (const int64_t duration_ns : {int64_t{500'000'000}, 300 * profile.duration_ns}) {
    profile.duration_ns = duration_ns;
    const Report report = MakeReport(profile);
    EXPECT_THAT(ReportText(report), HasSubstr("Too little data for findings."));
    EXPECT_THAT(ReportJson(report), HasSubstr(R"("judged":false)"));
    EXPECT_THAT(ReportJson(report), HasSubstr(R"("notes":["Findings need)"));
  }
}

TEST(ReportText, SaysWhenThereAreNoSamples) {
  EXPECT_EQ(ReportText(MakeReport({})), "The profile has no samples.\n");
  EXPECT_EQ(ReportHeadlines(MakeReport(MakeProfile({}))), "The profile has no samples.\n");
}

TEST(ReportText, KeepsHostileNamesAsTextWithinItsWidth) {
  const std::string name = "\x1b]0\a\r\n\xc2\x9b\xe2\x80\xae" + std::string(2000, 'x');
  Profile profile = Scene().Thread(name).Runs("start;" + name, 10).Thread("b").profile();
  std::ranges::replace(profile.strings, std::string("server"), name);
  profile.comments = {name};
  const Report report = MakeReport(profile);
  ASSERT_THAT(Kinds(report), ElementsAre("pinned_thread"));

  const auto is_plain = [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); };
  EXPECT_TRUE(std::ranges::all_of(ReportJson(report), is_plain));
  for (const std::string& text : {ReportText(report), ReportHeadlines(report)}) {
    EXPECT_TRUE(std::ranges::all_of(text, is_plain)) << text;
    for (const std::string_view line : Split(text, '\n')) EXPECT_LE(line.size(), 100U) << line;
  }
}

TEST(ReportJson, AccountsForAllTheTimeOfAnyProfile) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    Profile profile = RandomProfile(seed);
    profile.duration_ns = int64_t{seed % 3} * 500'000'000'000;
    const Report report = MakeReport(profile);
    const nlohmann::json process = nlohmann::json::parse(ReportJson(report))["processes"][0];

    double seconds = process["idle_seconds"];
    for (const double each : process["state_seconds"]) seconds += each;
    EXPECT_NEAR(seconds, static_cast<double>(TotalOf(profile, 0) + TotalOf(profile, 1)) / 1e9,
                1e-4);
    EXPECT_THAT(ReportText(report), Not(HasSubstr("nan")));
  }
}

}  // namespace
}  // namespace everflame
