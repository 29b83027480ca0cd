// Threads that a CPU quota holds back, and others that only have neighbours.
#include "tests/quota/throttling.h"

namespace everflame::test {
namespace {

using testing::HasSubstr;

class Quotas : public ScratchTest {
 protected:
  static std::string AskFinding(const std::string& selector, const std::string& filter) {
    return Output("everflame report recorded.pb.gz --json --selector '" + selector +
                  "' | jq -j '.findings[0] | " + filter + "'");
  }
};

TEST_F(Quotas, ThrottleAThreadForAsLongAsTheCgroupCounts) {
  const Recording run = Record("-- meet-quotas alone");

  ExpectThrottled(run.samples, run, "alone", "0.2");
  EXPECT_EQ(AskFinding("", "[.kind, .quota_cores] | tojson"), R"(["throttled",0.2])");
}

TEST_F(Quotas, OfAPodThrottleItsContainer) {
  const Recording run = Record("-- meet-quotas nested");

  ExpectThrottled(run.samples, run, "nested", "0.125");
}

TEST_F(Quotas, CountForEachThreadAndEachCpu) {
  const Recording run = Record("-- meet-quotas spread crowd");

  ExpectThrottled(run.samples, run, "spread", "0.25");
  ExpectThrottled(run.samples, run, "crowd", "0.2", /*threads_per_cpu=*/4);
}

TEST_F(Quotas, HoldBackAThreadThatWakes) {
  const Recording run = Record("-- meet-quotas woken");

  ExpectNapperThrottled(run.samples, run, "woken");
}

TEST_F(Quotas, AreToldFromANeighbourOnTheSameCpu) {
  const Recording run = Record("-- meet-quotas contested");

  ExpectThrottled(run.samples, run, "contested", "0.1");
  EXPECT_GT(run.samples.With("thread", "contested").With("state", "runqueue").offcpu(), 0.1);
  EXPECT_TRUE(run.samples.With("thread", "neighbour").With("state", "throttled").empty());
}

TEST_F(Quotas, ThatAreNotReachedThrottleNothing) {
  const Samples samples = Record("-- meet-quotas roomy").samples;

  EXPECT_TRUE(samples.With("state", "throttled").empty()) << samples;
  EXPECT_GT(samples.With("thread", "roomy").With("state", "runqueue").offcpu(), 2);
}

TEST_F(Quotas, ShowInAWaitThatOutlastsTheRecording) {
  const Recording run = Record("-d 2s -- meet-quotas indebted");
  const Samples held = run.samples.With("thread", "indebted");

  EXPECT_GT(held.With("state", "throttled").offcpu(), 0.8 * held.wall()) << held;
  EXPECT_EQ(held.With("state", "throttled").Values("quota"), Names{"0.001"});
  EXPECT_GT(held.wall(), 1) << run.samples;
}

TEST_F(Quotas, WithoutOneTheReportNamesTheNeighbour) {
  Output("cp \"$(command -v hungry)\" backup");
  Record("-- taskset -c 0 sh -c 'sleep 3 | ./backup hog 3 & sleep 3 | hungry victim 1; wait'");
  const std::string victim = R"({process="hungry",state="runqueue"})";

  EXPECT_EQ(AskFinding(victim, "[.kind, (.neighbours | keys)] | tojson"),
            R"(["runqueue",["backup"]])");
  EXPECT_THAT(AskFinding(victim, ".summary"), HasSubstr("went to backup ("));
}

}  // namespace
}  // namespace everflame::test
