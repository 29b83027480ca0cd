// The agent at its default rate and window, which sample far less than `record` does.
#include <gmock/gmock.h>

#include "tests/integration/support/jvms.h"

namespace everflame::test {
namespace {

class DefaultAgent : public ScratchTest {
 protected:
  // Of the processes on which light_work reported, before and after their exec.
  static Samples OfChildren(const Recording& run) {
    return run.samples.Where([&](const Sample& sample) {
      return run.out.find("cpu_of_" + sample.labels.at("pid") + " ") != std::string::npos;
    });
  }

  static std::string RealServerJava(int version) {
    return JdkTool(version, "java") + "-XX:-UsePerfData -cp " EVERFLAME_WORKLOADS "/real_servers ";
  }
};

TEST_F(DefaultAgent, GivesEachLightProcessItsOwnCpuTime) {
  const Recording run = RecordWithAgent("light_work chores 10 3");

  const Names pids = OfChildren(run).Values("pid");
  EXPECT_EQ(pids.size(), 10U);
  for (const std::string& pid : pids) {
    const double truth = run.Truth("cpu_of_" + pid);
    EXPECT_NEAR(run.samples.With("pid", pid).cpu(), truth, 0.02 * truth);
  }
}

TEST_F(DefaultAgent, GivesShortJvmsTheirCpuTime) {
  const Recording run =
      RecordWithAgent("light_work repeat 30 " + RealServerJava(17) + "Renaming x 0");

  EXPECT_NEAR(run.samples.With("process", "java").cpu(), run.Truth("cpu"), 0.05 * run.Truth("cpu"));
}

TEST_F(DefaultAgent, ShowsTheTimeOfProcessesTooShortForASampleWithoutAStack) {
  const Recording run = RecordWithAgent("light_work repeat 100 twin_a 0.002");

  const Samples twins = OfChildren(run);
  EXPECT_NEAR(twins.cpu(), run.Truth("cpu"), 0.05 * run.Truth("cpu"));
  const Samples unseen = twins.Under("[no stack]").With("state", "running");
  EXPECT_GT(unseen.cpu(), 0.5 * twins.cpu()) << twins;
  EXPECT_EQ(unseen.FrameNames(""), Names{"[no stack]"});
}

TEST_F(DefaultAgent, STATISTICAL_DoesNotBookTheWorkOfAShortProcessToItsExit) {
  const Recording run = RecordWithAgent("light_work repeat 200 light_work count 5000000");

  const Samples samples = run.samples.With("process", "light_work");
  EXPECT_LT(samples.With("syscall", "exit_group").cpu(), 0.1 * samples.cpu()) << samples;
}

// The first program does nearly all of the work, but is too short for a sample.
TEST_F(DefaultAgent, KeepsTheTimeBeforeAndAfterExecApart) {
  Output("for name in first second; do cp $(which light_work) $name; done");
  const Recording run =
      RecordWithAgent("light_work repeat 100 ./first count 16000000 ./second count 1");

  const double first = run.samples.With("process", "first").cpu();
  const double second = run.samples.With("process", "second").cpu();
  EXPECT_GT(first, 3 * second);
  EXPECT_NEAR(OfChildren(run).cpu(), run.Truth("cpu"), 0.05 * run.Truth("cpu"));
}

TEST_F(DefaultAgent, PoolsACrowdOfSleepersAndKeepsTheirTimeAndStacks) {
  const Recording run = RecordWithAgent(
      "(crowd 1 6000 0 >crowd.out & until grep -qs ready crowd.out; do sleep 0.05; done; "
      "echo started $EPOCHREALTIME; twin_a 1; sleep 1; echo ended $EPOCHREALTIME)");

  const Samples sleepers = run.samples.Under("sleep_for_good").Complete();
  const Samples pooled = sleepers.With("thread", "sleeper-*");
  EXPECT_EQ(pooled.Values("tid"), Names{""});
  EXPECT_GT(sleepers.offcpu(), 6000 * (run.Truth("ended") - run.Truth("started")));
  EXPECT_LT(sleepers.offcpu(), 6000 * run.samples.duration());
  EXPECT_GT(pooled.offcpu(), 0.3 * sleepers.offcpu());
  EXPECT_EQ(run.samples.Under("spin_a").Complete().Values("tid").size(), 1U);
}

struct Renamer {
  int jdk;
  std::string prefix;
};

void PrintTo(const Renamer& renamer, std::ostream* out) {
  *out << renamer.jdk << (renamer.prefix.size() < 15 ? "-short" : "-long");
}

class ThreadsThatRenameThemselves : public DefaultAgent,
                                    public testing::WithParamInterface<Renamer> {};

TEST_P(ThreadsThatRenameThemselves, STATISTICAL_HaveTheNameOfTheirTask) {
  const auto& [jdk, prefix] = GetParam();
  const Samples samples =
      RecordWithAgent(RealServerJava(jdk) + "Renaming '" + prefix + "' 5").samples;

  const Samples load = samples.Under("Renaming.load");
  const Samples store = samples.Under("Renaming.store");
  const double right =
      load.With("thread", prefix + "load").cpu() + store.With("thread", prefix + "store").cpu();
  ASSERT_GT(load.cpu(), 0.3) << samples;
  EXPECT_GE(right / (load.cpu() + store.cpu()), 0.9);
}

INSTANTIATE_TEST_SUITE_P(Jdk, ThreadsThatRenameThemselves,
                         testing::Values(Renamer{8, "Worker of the scheduler for "},
                                         Renamer{17, "task-"},
                                         Renamer{25, "Worker of the scheduler for "}));

}  // namespace
}  // namespace everflame::test
