// What a finding is made from, and what the report says when it cannot make one.
#include <nlohmann/json.hpp>

#include "tests/unit/report/scene.h"
#include "userspace/profile/merge.h"
#include "userspace/render/report_json.h"
#include "userspace/render/report_text.h"

namespace everflame {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

// Each of four threads runs for 15 % of the time, and waits for the others' lock for most of the
// rest.
Scene Contention(const std::string& stack = "start;pay") {
  Scene scene;
  for (const char* name : {"w1", "w2", "w3", "w4"}) {
    scene.Thread(name).Runs(stack, 1.5).Waits("lock", stack + ";futex_wait@libc.so.6", 7);
  }
  return scene;
}

Profile SumOf(const std::vector<Profile>& parts, const std::string& selector = "") {
  ProfileMerger merger;
  for (const Profile& part : parts) EXPECT_TRUE(merger.Add(part, *Selector::Parse(selector)).ok());
  return std::move(merger).Build();
}

// Also checks that both forms say so, in place of "No findings.".
std::vector<std::string> BlindSpotsOf(const Report& report) {
  const nlohmann::json trust = nlohmann::json::parse(ReportJson(report))["trust"];
  std::vector<std::string> kinds;
  for (const nlohmann::json& spot : trust["blind_spots"]) {
    EXPECT_EQ(trust["notes"][kinds.size()], spot["note"]);
    EXPECT_THAT(ReportText(report), AllOf(HasSubstr(spot["note"].get<std::string>().substr(0, 40)),
                                          Not(HasSubstr("No findings."))));
    kinds.push_back(spot["kind"]);
  }
  EXPECT_EQ(trust["judged"], kinds.empty());
  return kinds;
}

TEST(Judging, NamesAJavaMethodInAPackageThatGoAlsoHas) {
  for (const std::string method : {"io.shop.Cart.pay", "net.shop.Cart.pay"}) {
    const Report report = Contention(method + "@[java:compiled]").report();
    EXPECT_THAT(report.findings.at(0).summary, HasSubstr("for a lock in " + method));
  }
}

TEST(Judging, TakesAThreadsWholeTimeWhateverTheSelector) {
  const Scene scene = Contention();
  const std::string whole = scene.report().findings.at(0).summary;

  for (const char* selector : {R"(state="lock")", R"(idle!="true")", R"(thread="w2")"}) {
    const Report report = scene.report(selector);
    ASSERT_THAT(Kinds(report), ElementsAre("lock")) << selector;
    EXPECT_EQ(report.findings[0].summary, whole);
  }
  const Report running = scene.report(R"(state="running")");
  EXPECT_THAT(Kinds(running), IsEmpty());
  EXPECT_THAT(BlindSpotsOf(running), ElementsAre("selection"));
}

TEST(Judging, ListsOnlyWhatIsSelectedInItsTables) {
  const Report report = Contention().report(R"(state="lock", thread=~"w[12]")");

  EXPECT_EQ(report.processes.at(0).state_seconds, (StateSeconds{{"lock", 14}}));
  EXPECT_EQ(report.processes[0].threads, 2);
  EXPECT_EQ(report.processes[0].groups.at(0).threads, 2);
  ASSERT_EQ(report.hotspots.size(), 1);
  EXPECT_DOUBLE_EQ(report.hotspots[0].total, 14);
  EXPECT_THAT(Contention().report(R"(pid="2")").processes, IsEmpty());
}

TEST(Judging, KnowsAProfileThatWasFilteredEarlier) {
  for (const char* selector : {R"(state="lock")", R"(state="running")"}) {
    const Report unmarked = MakeReport(SumOf({Contention().profile()}, selector));
    EXPECT_THAT(Kinds(unmarked), IsEmpty()) << selector;
    EXPECT_THAT(BlindSpotsOf(unmarked), ElementsAre("selection"));
  }

  Profile marked = Contention().profile();
  NoteSelection(*Selector::Parse(R"(pid="1")"), marked);
  EXPECT_THAT(Kinds(MakeReport(marked)), ElementsAre("lock"));
  NoteSelection(*Selector::Parse(R"(pid="1", idle!="true")"), marked);
  EXPECT_THAT(Kinds(MakeReport(marked)), IsEmpty());
  EXPECT_THAT(ReportText(MakeReport(marked)), HasSubstr(R"(match {idle!="true"})"));
}

TEST(Judging, SaysNothingOfCpuTimeThatWasNotRecorded) {
  Profile profile = Contention().Thread("q").Waits("runqueue", "start;pay", 5).profile();
  profile.types[*profile.FindType("cpu")].name = "unknown";

  const Report report = MakeReport(profile);

  EXPECT_THAT(Kinds(report), ElementsAre("lock"));
  EXPECT_THAT(report.findings.at(0).summary, Not(HasSubstr("ran for")));
}

TEST(Judging, TakesEachNodesOwnRecordedTime) {
  Profile profile = Scene().Thread("w").Runs("start;score", 10).Label("node", "a").profile();
  profile.duration_ns *= 10;
  profile.recorded_ns[{"a", ""}] = 10'000'000'000;
  EXPECT_THAT(Kinds(MakeReport(profile)), ElementsAre("pinned_thread"));

  Scene pool = Scene().Thread("w-*").Runs("start;score", 70).Label("node", "a");
  pool.Drop("tid");
  Profile pooled = pool.profile();
  pooled.duration_ns = profile.duration_ns;
  pooled.recorded_ns = profile.recorded_ns;
  EXPECT_EQ(MakeReport(pooled).processes.at(0).threads, 7);
}

TEST(Judging, FindsATaskThatWaitsForAProcessOutsideTheProfile) {
  const std::string read = std::string(kInPool) + "udf.read;sun.nio.ch.SelectorImpl.select";
  Scene scene;
  scene.Thread("task").Runs(read, 0.2).Waits("poll", read, 9.5, "epoll_wait");

  EXPECT_THAT(scene.report().findings.at(0).summary, HasSubstr("from udf.read"));
  EXPECT_THAT(BlindSpotsOf(scene.report()), ElementsAre("other_process"));
  const Profile worker = Scene().Thread("w").Runs("main", 8).Label("pid", "9").profile();
  Profile both = SumOf({scene.profile(), worker});
  both.duration_ns = worker.duration_ns;
  EXPECT_THAT(BlindSpotsOf(MakeReport(both)), IsEmpty());
}

TEST(BlindSpots, AreSaidInPlaceOfNoFindings) {
  const auto spots = [](const std::string& stack, double seconds = 5) {
    return BlindSpotsOf(Scene().Thread("w").Runs(stack, seconds).report());
  };
  EXPECT_THAT(spots("main;score"), IsEmpty());
  EXPECT_THAT(spots("main;_PyEval_EvalFrameDefault;PyList_Append"), ElementsAre("interpreter"));
  EXPECT_THAT(spots("main;[unnamed JIT code]@[jit]"), ElementsAre("unnamed_code"));
  EXPECT_THAT(spots("shop+0x10@/shop;memcpy@libc.so.6"), ElementsAre("no_symbols"));
  EXPECT_THAT(spots("[truncated];score"), ElementsAre("cut_stacks"));
  EXPECT_THAT(spots("[no stack]"), ElementsAre("no_stack"));
  EXPECT_THAT(spots("main;_PyEval_EvalFrameDefault", 0.1), IsEmpty()) << "it hardly ran";
  EXPECT_THAT(BlindSpotsOf(Scene().Thread("sh").Waits("other", "main", 10, "wait4").report()),
              ElementsAre("other_process"));
}

TEST(BlindSpots, IncludeMissingWaitsAndTooFewSamples) {
  Profile profile = MakeProfile({{"main;score", {5'000'000'000, 5}, {{"tid", "1"}}}},
                                {{"cpu", "nanoseconds"}, {"samples", "count"}});
  profile.duration_ns = 10'000'000'000;

  EXPECT_THAT(BlindSpotsOf(MakeReport(profile)), ElementsAre("no_offcpu", "few_samples"));
}

TEST(Judging, AdvisesRecordingAllocationsOnlyWhereTheyAreMissing) {
  Scene scene;
  scene.Thread("GC Thread#0", "gc").Runs("start;mark", 5).Thread("w").Runs("start;copy", 1);
  const Profile without = scene.Label("runtime", "jvm").profile();
  const Profile with =
      SumOf({without, MakeProfile({{"start;copy", {1000}, {{"process", "server"}, {"pid", "1"}}}},
                                  {{"alloc_space", "bytes"}})});

  EXPECT_THAT(MakeReport(without).findings.at(0).advice, HasSubstr("-e alloc"));
  EXPECT_THAT(MakeReport(with).findings.at(0).advice,
              AllOf(HasSubstr("copy allocates the most"), Not(HasSubstr("-e alloc"))));
}

TEST(Judging, PutsTheProfilerItselfLast) {
  Scene own;
  own.Thread("a").Runs("main", 4).Waits("runqueue", "main", 6).Label("process", "everflame");
  const Profile target = Scene().Thread("t").Waits("network", "ask", 10).profile();
  Profile both = SumOf({own.profile(), target});
  both.duration_ns = target.duration_ns;

  EXPECT_THAT(Kinds(MakeReport(both)), ElementsAre("stuck", "pinned_thread"));
}

TEST(Judging, NamesTheServiceOfEachOfSeveralJvms) {
  std::vector<Profile> jvms;
  for (const std::string pid : {"100001", "100002", "100003", "100004"}) {
    jvms.push_back(Contention()
                       .Label("process", "java")
                       .Label("pid", pid)
                       .Label("service_name", "com.example.shop.Till" + pid.substr(5) + "Server")
                       .profile());
  }
  Profile all = SumOf(jvms);
  all.duration_ns = jvms[0].duration_ns;
  const Report report = MakeReport(all);

  EXPECT_EQ(report.findings.size(), 4);
  EXPECT_THAT(
      nlohmann::json::parse(ReportJson(report))["findings"][0]["summary"].get<std::string>(),
      StartsWith(report.findings[0].service_name + ": "));
  EXPECT_THAT(ReportText(report), HasSubstr("\nTill2Server [100002] "));
}

}  // namespace
}  // namespace everflame
