// Whether a quota or the neighbours kept a process from the CPU.
#include "tests/unit/report/scene.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using Labels = std::map<std::string, std::string>;

// The processes of some nodes over ten seconds. The one that is judged is "shop".
class Nodes {
 public:
  Nodes& Thread(const std::string& process, const Labels& more = {}) {
    labels_ = more;
    labels_.insert({{"process", process},
                    {"service_name", process},
                    {"node", "a"},
                    {"pid", "1"},
                    {"tid", std::to_string(samples_.size() + 1)}});
    return *this;
  }
  Nodes& Runs(double seconds) { return Spends("running", seconds); }
  Nodes& Spends(const std::string& state, double seconds, const std::string& quota = "") {
    samples_.push_back({"main;work", {0, 0}, labels_});
    samples_.back().values[state == "running" ? 0 : 1] = static_cast<int64_t>(seconds * 1e9);
    samples_.back().labels.insert({{"state", state}, {"quota", quota}});
    return *this;
  }

  Profile profile() const {
    Profile made = MakeProfile(samples_);
    made.duration_ns = 10'000'000'000;
    MarkIdle(made);
    return made;
  }

 private:
  std::vector<TestSample> samples_;
  Labels labels_;
};

Report OnShop(const Profile& profile) {
  return MakeReport(profile, *Selector::Parse(R"({service_name="shop",pid="1"})"));
}

Finding Only(const std::string& kind, const Profile& profile) {
  const Report report = OnShop(profile);
  EXPECT_THAT(Kinds(report), ElementsAre(kind));
  return report.findings.empty() ? Finding{} : report.findings[0];
}

Nodes Starved() { return Nodes().Thread("shop").Runs(3).Spends("runqueue", 7); }

TEST(Throttled, NamesTheQuotaAndDoesNotCallTheThreadPinned) {
  const Finding finding = Only("throttled", Nodes()
                                                .Thread("shop")
                                                .Runs(5)
                                                .Spends("throttled", 4, "0.5")
                                                .Spends("throttled", 1, "0.25")
                                                .profile());

  EXPECT_EQ(finding.quota_cores, 0.5);
  EXPECT_EQ(finding.seconds, 5);
  EXPECT_THAT(finding.summary, HasSubstr("quota of 0.5 cores"));
  EXPECT_THAT(finding.advice, HasSubstr("Raise the CPU limit of"));
  EXPECT_THAT(finding.selector, HasSubstr(R"(state="throttled")"));
}

TEST(Throttled, TellsBurstsFromSteadyWork) {
  const Finding finding =
      Only("throttled",
           Nodes().Thread("shop").Runs(2).Spends("throttled", 2, "2").Spends("idle", 6).profile());

  EXPECT_EQ(finding.quota_cores, 2);
  EXPECT_THAT(finding.advice, HasSubstr("bursts"));
}

TEST(Throttled, InventsNoQuota) {
  for (const char* quota : {"", "nan", "-1", "many"}) {
    EXPECT_EQ(
        Only("throttled", Nodes().Thread("shop").Runs(5).Spends("throttled", 5, quota).profile())
            .quota_cores,
        std::nullopt);
  }
}

TEST(Throttled, ALittleIsNoFinding) {
  const Profile profile =
      Nodes().Thread("shop").Runs(2).Spends("throttled", 0.5, "0.5").Spends("idle", 7.5).profile();

  EXPECT_THAT(Kinds(OnShop(profile)), IsEmpty());
}

TEST(Throttled, ThreadsThatQueueBehindEachOtherUnderAQuotaAreOneFinding) {
  Nodes nodes;
  for (int i = 0; i < 8; ++i)
    nodes.Thread("shop").Runs(0.6).Spends("runqueue", 1.9).Spends("throttled", 7.5, "0.5");

  EXPECT_NEAR(Only("throttled", nodes.profile()).seconds, 60, 1e-6);
}

TEST(RunQueue, NamesTheBusyServicesOfItsOwnNodeThoughTheSelectorLeavesThemOut) {
  Nodes nodes = Starved();
  nodes.Thread("gzip", {{"service_name", "backup"}})
      .Runs(4)
      .Thread("tar", {{"service_name", "backup"}})
      .Runs(5);
  nodes.Thread("indexer").Runs(6).Thread("sshd").Runs(0.1);
  nodes.Thread("far", {{"node", "b"}}).Runs(10).Thread("twin", {{"peer", "10.0.0.2"}}).Runs(10);

  const Finding finding = Only("runqueue", nodes.profile());

  EXPECT_THAT(finding.neighbours, ElementsAre(Pair("backup", 9), Pair("indexer", 6)));
  EXPECT_THAT(finding.summary, testing::EndsWith("went to backup (9.0 s), indexer (6.0 s)."));
  EXPECT_THAT(finding.advice, HasSubstr("neighbours"));
}

TEST(RunQueue, DoesNotBlameAServiceThatRanTooLittle) {
  const Finding finding = Only("runqueue", Starved().Thread("sshd").Runs(0.5).profile());

  EXPECT_THAT(finding.neighbours, IsEmpty());
  EXPECT_THAT(finding.summary, HasSubstr("The CPU went to tasks that were not recorded"));
}

TEST(RunQueue, SaysWhenItsNeighboursExplainOnlyAPart) {
  const Finding finding = Only("runqueue", Starved().Thread("backup").Runs(3).profile());

  EXPECT_THAT(finding.summary, HasSubstr("backup (3.0 s). The rest went to tasks that were not"));
}

TEST(RunQueue, SaysWhenAProcessCompetesWithItself) {
  Nodes nodes;
  for (int i = 0; i < 8; ++i) nodes.Thread("shop").Runs(2.25).Spends("runqueue", 7.75);

  const Finding finding = Only("runqueue", nodes.Thread("sshd").Runs(2).profile());

  EXPECT_THAT(finding.neighbours, IsEmpty());
  EXPECT_THAT(finding.summary, HasSubstr("Its own threads"));
  EXPECT_THAT(finding.advice, HasSubstr("fewer threads"));
}

TEST(RunQueue, PutsTheVictimFirstAndDoesNotBlameIt) {
  Nodes nodes;
  for (int i = 0; i < 3; ++i) nodes.Thread("backup").Runs(2.4).Spends("runqueue", 7.6);

  const Report report =
      MakeReport(nodes.Thread("shop").Runs(2.5).Spends("runqueue", 7.5).profile());

  ASSERT_THAT(Kinds(report), ElementsAre("runqueue", "runqueue"));
  EXPECT_EQ(report.findings[0].process, "shop");
  EXPECT_THAT(report.findings[1].summary, HasSubstr("its own other threads, and to shop"));
  EXPECT_THAT(report.findings[1].advice, HasSubstr("fewer threads"));
}

TEST(RunQueue, TellsTheWorkersOfOneServiceFromNeighbours) {
  const Finding finding =
      Only("runqueue", Starved().Thread("shop", {{"pid", "2"}}).Runs(7).profile());

  EXPECT_THAT(finding.summary, HasSubstr("other processes of shop (7.0 s)"));
  EXPECT_THAT(finding.advice, HasSubstr("fewer processes"));
}

TEST(RunQueue, DoesNotBlameAServiceThatRanAtAnotherTime) {
  Profile profile = Nodes()
                        .Thread("shop")
                        .Runs(1)
                        .Spends("runqueue", 5)
                        .Spends("idle", 4)
                        .Thread("backup")
                        .Runs(5)
                        .Thread("later")
                        .Runs(4)
                        .profile();
  profile.has_all_moments = true;
  profile.samples[1].moments = {{0, 5'000'000'000, 5'000'000'000}};
  profile.samples[3].moments = {{2'000'000'000, 0, 5'000'000'000}};
  profile.samples[4].moments = {{8'000'000'000, 0, 4'000'000'000}};

  const Finding finding = Only("runqueue", profile);

  EXPECT_THAT(finding.neighbours, ElementsAre(Pair("backup", 5)));
  EXPECT_THAT(finding.summary, Not(HasSubstr("later")));
}

}  // namespace
}  // namespace everflame
