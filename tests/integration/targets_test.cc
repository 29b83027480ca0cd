// All of a target is recorded, and nothing else.
#include <gmock/gmock.h>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

// A busy process that is never the target runs beside each test.
class Targets : public ScratchTest {
 protected:
  void SetUp() override {
    ScratchTest::SetUp();
    bystander_ = std::make_unique<Job>("while twin_b 0.02; do sleep 0.02; done");
    bystander_->Await("(spin_b)");
  }

  static void ExpectOnlyTheSpawnersChildren(const Samples& samples, Names others = {}) {
    EXPECT_GT(samples.Under("spin_a").Complete().Values("pid").size(), 2U) << samples;
    others.insert({"processes", "twin_a"});
    EXPECT_THAT(samples.Values("process"), testing::IsSubsetOf(others));
  }

 private:
  std::unique_ptr<Job> bystander_;
};

TEST_F(Targets, ACommandIncludesItsChildren) {
  const Samples samples = Record("-F 499 -- sh -c 'for i in 1 2 3 4; do twin_a 0.1; done'").samples;

  ExpectOnlyTheSpawnersChildren(samples, {"sh", "everflame"});  // The last, until it execs.
}

TEST_F(Targets, APidIncludesItsLaterChildren) {
  const Job workload("processes endless-children");
  workload.Await("(ready)");

  ExpectOnlyTheSpawnersChildren(
      Record("-F 499 -d 1.5s -p " + std::to_string(workload.pid())).samples);
}

TEST_F(Targets, SeveralPidsAreAllRecorded) {
  const Job first("waits endless-deadlock");
  const Job second("waits endless-deadlock");
  first.Await("(ready)");
  second.Await("(ready)");
  const std::string one = std::to_string(first.pid());
  const std::string other = std::to_string(second.pid());

  EXPECT_EQ(Record("-d 500ms -p " + one + "," + other).samples.Values("pid"), (Names{one, other}));
}

TEST_F(Targets, ACgroupIncludesTheCgroupsBelowIt) {
  const std::string cgroup = Output("findmnt -nf -t cgroup2 -o TARGET | tr -d '\\n'") +
                             "/everflame-test-" + std::to_string(getpid());
  Output("mkdir -p " + cgroup + "/below");
  Samples samples;
  {
    const Job workload("echo $$ >" + cgroup +
                       "/below/cgroup.procs; exec processes endless-children");
    workload.Await("(ready)");
    samples = Record("-F 499 -d 1.5s --cgroup " + cgroup).samples;
  }
  EXPECT_TRUE(
      Eventually([&] { return Shell("rmdir " + cgroup + "/below " + cgroup).status == 0; }));

  ExpectOnlyTheSpawnersChildren(samples);
}

TEST_F(Targets, EverythingMeansThePidNamespaceAndThoseInsideIt) {
  const Recording run = RecordWith(kInNewPidNamespace + R"(bash -c '
      unshare --pid --fork processes endless-children >log &
      until grep -qs ready log; do sleep 0.05; done
      exec everflame record -o recorded.pb.gz -F 499 -d 1.5s -a')");

  ExpectOnlyTheSpawnersChildren(run.samples, {"everflame", "unshare"});
}

}  // namespace
}  // namespace everflame::test
