#include "userspace/metadata/kubernetes/pod_journal.h"

#include <fstream>

#include "tests/unit/metadata/test_pods.h"
#include "userspace/base/clock.h"
#include "userspace/base/files.h"

namespace everflame {
namespace {

std::string SecondsOfPhases(const std::optional<PodStart>& start) {
  if (!start) return "none";
  std::string text;
  for (const PodPhase& phase : start->Phases()) {
    text += fmt::format("{}={} ", phase.name, phase.duration_ns / kSecond);
  }
  return text;
}

constexpr const char* kEarlyPhases = "scheduled=1 started=2 initialized=3 ";
const std::string kAllPhases = std::string(kEarlyPhases) + "containers_ready=4 ready=0 ";

class PodStarts : public WithDirectory {
 protected:
  PodJournal Open() const { return {directory_, ready_.steps[kReady] + 60 * kSecond}; }
  std::string path() const { return directory_ + "/" + PodJournal::kFileName; }

  const Pod ready_ = MakePod("a", "", StatusJson(true));
};

TEST_F(PodStarts, AreReportedOnceEvenAcrossARestart) {
  PodJournal journal = Open();
  EXPECT_FALSE(journal.Observe(MakePod("a", "", StatusJson(false))));
  EXPECT_EQ(SecondsOfPhases(journal.Observe(ready_)), kAllPhases);
  EXPECT_FALSE(journal.Observe(ready_));
  ASSERT_TRUE(journal.Save().ok());

  PodJournal restarted = Open();
  EXPECT_FALSE(restarted.Observe(ready_));
  EXPECT_EQ(SecondsOfPhases(restarted.Observe(MakePod("b", "", StatusJson(true)))), kAllPhases);
  EXPECT_FALSE(restarted.Remove(ready_));
  EXPECT_FALSE(restarted.Observe(ready_));  // From an API server that lags behind.
}

TEST_F(PodStarts, AreRecordedForTheAgentsUserAlone) {
  std::ofstream(path() + ".tmp") << "left by a crash";
  PodJournal journal = Open();
  journal.Observe(ready_);
  const mode_t usual_mask = umask(0);
  EXPECT_TRUE(journal.Save().ok());
  umask(usual_mask);

  struct stat file{};
  ASSERT_EQ(stat(path().c_str(), &file), 0);
  EXPECT_EQ(file.st_mode & 0777, 0600U);
  EXPECT_NE(stat((path() + ".tmp").c_str(), &file), 0);
}

TEST_F(PodStarts, WithoutARecordCountOnlyIfTheyEndAfterTheAgentsStart) {
  EXPECT_FALSE(PodJournal("", ready_.steps[kReady] + kSecond / 2).Observe(ready_));
  EXPECT_TRUE(PodJournal("", ready_.steps[kReady] - 2 * kSecond).Observe(ready_));
}

TEST_F(PodStarts, FromLongAgoCountOnlyIfARecordShowsThatTheyWereMissed) {
  const int64_t next_hour_ns = ready_.steps[kReady] + 3600 * kSecond;
  PodJournal first(directory_, next_hour_ns);
  EXPECT_FALSE(first.Observe(ready_));
  ASSERT_TRUE(first.Save().ok());
  EXPECT_TRUE(PodJournal(directory_, next_hour_ns).Observe(MakePod("b", "", StatusJson(true))));
}

TEST_F(PodStarts, AreRememberedOnlyUpToALimit) {
  PodJournal journal = Open();
  Pod pod = ready_;
  int counted = 0;
  for (int i = 0; i < 17'000; ++i) {
    pod.uid = std::to_string(i);
    counted += journal.Observe(pod).has_value() ? 1 : 0;
  }
  EXPECT_EQ(counted, 16'384);
}

TEST_F(PodStarts, OfPodsThatNeverBecomeReadyHaveTheirEarlyPhases) {
  PodJournal journal = Open();
  const Pod done = MakePod("done", "", StatusJson(false) + R"(,"phase":"Succeeded")");
  EXPECT_EQ(SecondsOfPhases(journal.Observe(done)), kEarlyPhases);
  EXPECT_EQ(SecondsOfPhases(journal.Remove(MakePod("a", "", StatusJson(false)))), kEarlyPhases);
}

TEST_F(PodStarts, AreNotTakenFromAConditionThatWasOverwritten) {
  PodJournal journal = Open();
  EXPECT_FALSE(journal.Observe(MakePod("a", "", StatusJson(false, "30:00"))));
  EXPECT_EQ(SecondsOfPhases(journal.Observe(MakePod("a", "", StatusJson(true, "31:00")))),
            kEarlyPhases);
  const Pod rebooted =
      MakePod("b", "", StatusJson(true) + R"(,"containerStatuses":[{"restartCount":1}])");
  EXPECT_EQ(SecondsOfPhases(journal.Observe(rebooted)), "scheduled=1 started=2 ");
}

TEST_F(PodStarts, MayBeSlowIfTheyWereFollowed) {
  PodJournal journal = Open();
  EXPECT_FALSE(journal.Observe(MakePod("a", "", StatusJson(false))));
  EXPECT_THAT(SecondsOfPhases(journal.Observe(MakePod("a", "", StatusJson(true, "30:06")))),
              testing::HasSubstr("containers_ready=1800 "));
}

TEST_F(PodStarts, HaveNoNegativePhase) {
  EXPECT_THAT(SecondsOfPhases(Open().Observe(MakePod("a", "", StatusJson(true, "00:04")))),
              testing::HasSubstr("containers_ready=0 "));
}

TEST_F(PodStarts, AreNotRepeatedAfterDamageAndLeaveALaterReleasesFileAlone) {
  for (const auto& [content, is_kept] :
       {std::pair{"everflame-pods 1\nrepor", false}, {"everflame-pods 2\nend\n", true}}) {
    std::ofstream(path()) << content;
    PodJournal journal = Open();
    EXPECT_FALSE(journal.Observe(ready_));
    ASSERT_TRUE(journal.Save().ok());
    EXPECT_EQ(ReadFile(path(), 1000).value(),
              is_kept ? content : "everflame-pods 1\nreported a\nend\n");
  }
}

}  // namespace
}  // namespace everflame
