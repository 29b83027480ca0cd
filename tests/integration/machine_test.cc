// What the machine allows and what its owner asks for: hooks, CPUs, locked memory and timers.
#include <gmock/gmock.h>

#include <cmath>
#include <sstream>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

using testing::HasSubstr;

// The number of on-CPU samples under a function, whatever they were scaled to.
double TicksUnder(const std::string& function) {
  std::istringstream lines(Output("everflame convert recorded.pb.gz --type samples -o -"));
  double ticks = 0;
  for (std::string line; std::getline(lines, line);) {
    const size_t space = line.rfind(' ');
    if ((line.substr(0, space) + ";").find(";" + function + ";") == std::string::npos) continue;
    ticks += std::stod(line.substr(space));
  }
  return ticks;
}

std::string ReportedWarnings() { return Output("everflame report recorded.pb.gz --json"); }

struct Cycle {
  const char* name;
  int frequency_hz;
  const char* chores;  // The workload's arguments.
};

class PeriodicWork : public ScratchTest, public testing::WithParamInterface<Cycle> {};

// A timer that is in step gives most chores nothing, and the others several times their share.
TEST_P(PeriodicWork, STATISTICAL_GetsItsShareOfSamples) {
  const int frequency_hz = GetParam().frequency_hz;
  const Recording run = Record("-e cpu -F " + std::to_string(frequency_hz) +
                               " -- nice -n -20 chores " + GetParam().chores);

  int sampled_chores = 0;
  for (int chore = 0; chore < 12; ++chore) {
    const std::string name = "chore_" + std::to_string(chore);
    const double share = run.Truth(name) * frequency_hz;
    const double ticks = TicksUnder(name);
    // On a busy machine it is chance which of its turns a chore gets to run.
    EXPECT_NEAR(ticks, share, 1 + 3 * std::sqrt(share)) << name;
    sampled_chores += ticks > 0 ? 1 : 0;
  }
  EXPECT_GE(sampled_chores, 11);
  EXPECT_TRUE(run.Near(TicksUnder("main") / frequency_hz, run.samples.Under("main").cpu(), 0.12));
}
INSTANTIATE_TEST_SUITE_P(Every, PeriodicWork,
                         testing::Values(Cycle{"TenthOfASecond", 100, "0.1 0.03 30"},
                                         Cycle{"HundredthOfASecond", 300, "0.01 0.05 200"},
                                         Cycle{"SamplingPeriod", 99, "0.01010101 0.06 300"}),
                         [](const auto& cycle) { return cycle.param.name; });

class RefusedHooks : public ScratchTest, public testing::WithParamInterface<std::string> {
 protected:
  static std::string Refusing(const std::string& programs) {
    return "LD_PRELOAD=" EVERFLAME_WORKLOADS "/librefuse_programs.so REFUSE_TO_" + GetParam() +
           "='" + programs + "' everflame ";
  }
};

TEST_P(RefusedHooks, GiveWayToLesserOnesAndSaySo) {
  const std::string everflame =
      Refusing("on_scheduler_exit on_finish_switch on_user_return on_prepare_exec");
  const Job workload("waits endless-deadlock");
  workload.Await("(ready)");

  const Recording run =
      RecordWith(everflame + "record -d 1s -o recorded.pb.gz -p " + std::to_string(workload.pid()));

  const Samples stuck = run.samples.Under("lock_both").Complete();
  EXPECT_TRUE(run.Near(stuck.offcpu(), 2 * run.samples.duration(), 0.1)) << run.samples;
  const std::string refusal = "(Permission denied), so off-CPU stacks come from periodic sweeps";
  EXPECT_THAT(run.err, HasSubstr(refusal));
  EXPECT_THAT(ReportedWarnings(), HasSubstr(refusal));
  EXPECT_THAT(Output(everflame + "doctor | grep '^warning  *off-CPU'"), HasSubstr(refusal));
}

// A hook outside the scheduler needs other settings, which loading has fixed by then.
TEST_P(RefusedHooks, LeaveTheTimeOfWaitsRight) {
  const Recording run = RecordWith(Refusing("on_scheduler_exit on_finish_switch") +
                                   "record -o recorded.pb.gz -- wait_states pipe");

  const Samples waits = run.samples.Under("wait_here").Complete();
  EXPECT_TRUE(run.Near(waits.offcpu(), run.Truth("offcpu"), 0.2)) << run.samples;
  EXPECT_THAT(run.err, HasSubstr("come from the rseq_update tracepoint"));
}

TEST_P(RefusedHooks, AreFatalOnlyIfNothingWorksWithoutThem) {
  const Outcome run = Shell(Refusing("on_new_task") + "record -o recorded.pb.gz -- true");

  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("Permission denied"));
}
INSTANTIATE_TEST_SUITE_P(To, RefusedHooks, testing::Values("LOAD", "ATTACH"));

using KernelThatCanLockUp = ScratchTest;

std::string OnDebian(const std::string& version) {
  return kInNewPidNamespace +
         "env LD_PRELOAD=" EVERFLAME_WORKLOADS "/libother_kernel.so KERNEL_RELEASE=6.1.0-9-amd64 " +
         "KERNEL_BUILD='#1 SMP PREEMPT_DYNAMIC Debian " + version + "-1 (2023-05-08)' everflame ";
}

TEST_F(KernelThatCanLockUp, IsRefusedByEveryCommandThatSamples) {
  for (const char* command :
       {"record -- touch ran", "top --once -a", "agent --listen 127.0.0.1:0", "doctor"}) {
    const Outcome run = Shell("timeout 20 " + OnDebian("6.1.27") + command);

    EXPECT_EQ(run.status, 1) << command;
    EXPECT_THAT(run.out + run.err,
                HasSubstr("Linux 6.1.27 (6.1.0-9-amd64) has a bug that can lock"));
    EXPECT_THAT(run.out + run.err, HasSubstr("upgrade the kernel to 6.1.36"));
  }
  EXPECT_FALSE(std::filesystem::exists("ran"));
}

TEST_F(KernelThatCanLockUp, IsToldFromAFixedOneOfTheSameRelease) {
  EXPECT_EQ(Shell(OnDebian("6.1.37") + "record -- true").status, 0);
}

using ChosenCpus = ScratchTest;

TEST_F(ChosenCpus, AreTheOnlyOnesSampled) {
  const Recording run =
      Record("--cpus 1 -F 499 -- taskset -c 0 twin_a 0.3 taskset -c 1 twin_b 0.3");

  EXPECT_EQ(TicksUnder("spin_a"), 0);
  EXPECT_GT(run.samples.Under("spin_b").Complete().cpu(), 0.25) << run.samples;
  EXPECT_THAT(ReportedWarnings(), HasSubstr("no on-CPU stacks are taken on CPU"));
}

// No event tells of what is mapped there.
TEST_F(ChosenCpus, LeaveProcessesOnTheOthersTheirNames) {
  const Recording run = Record("--cpus 1 -- taskset -c 0 wait_states pipe");

  EXPECT_TRUE(
      run.Near(run.samples.Under("wait_here").Complete().offcpu(), run.Truth("offcpu"), 0.2))
      << run.samples;
}

TEST_F(ChosenCpus, IncludeIsolatedOnesOnlyIfTheyAreNamed) {
  const std::string everflame =
      "echo 1 >isolated; unshare --mount sh -c 'mount --bind isolated "
      "/sys/devices/system/cpu/isolated && exec everflame \"$@\"' - ";
  const std::string arguments = "-F 499 -o recorded.pb.gz -- taskset -c 1 twin_a 0.2";

  RecordWith(everflame + "record " + arguments);
  EXPECT_EQ(TicksUnder("spin_a"), 0);
  RecordWith(everflame + "record --cpus 0-1 " + arguments);
  EXPECT_GT(TicksUnder("spin_a"), 50);
  EXPECT_THAT(Output(everflame + "doctor"), HasSubstr("taken on the isolated CPU 1"));
}

TEST_F(ChosenCpus, MustBeAListOfThisMachines) {
  for (const std::string list : {"''", "two", "1-", "1-0", "0:1", "0,60000"}) {
    for (const std::string command : {"record -a", "top --once -a", "agent --check-config"}) {
      std::string line = kInNewPidNamespace;
      const Outcome run =
          Shell(line.append("everflame ").append(command).append(" --cpus ").append(list));
      EXPECT_EQ(run.status, 2) << command << " " << list;
      EXPECT_THAT(run.err, HasSubstr("--cpus"));
    }
  }
  EXPECT_THAT(Shell("EVERFLAME_CPUS=0,60000 everflame agent --check-config").err,
              HasSubstr("this machine has no CPU 60000"));
}

// The allowance is each user's own, so this one is not root.
class LockedMemory : public ScratchTest {
 protected:
  static std::string WithLimit(const std::string& kib) {
    const std::string capabilities = "+sys_admin,+sys_ptrace,+dac_override,+syslog";
    return "ulimit -l " + kib + "; exec setpriv --reuid " +
           std::to_string(2'000'000'000 + getpid()) + " --inh-caps " + capabilities +
           " --ambient-caps " + capabilities + " ";
  }

  static void ExpectNamesAndWarning(const std::string& limit_kib, const std::string& warning) {
    const Job hog(WithLimit("0") + "hog_locked_memory");
    hog.Await("(hogged)");
    Output("chmod 777 .");

    const Recording run = RecordWith(WithLimit(limit_kib) +
                                     "everflame record -F 499 -o recorded.pb.gz -- plugin_host " +
                                     EVERFLAME_WORKLOADS "/libplugin_a.so 0.5");

    EXPECT_GT(run.samples.Under("spin_a").Complete().cpu(), 0.45) << run.samples;
    EXPECT_THAT(run.err, HasSubstr(warning));
    EXPECT_THAT(ReportedWarnings(), HasSubstr(warning));
  }
};

TEST_F(LockedMemory, ThatIsShortMakesBuffersSmaller) {
  ExpectNamesAndWarning("$((20 * $(getconf _NPROCESSORS_ONLN)))", "has 16 KiB instead of");
}

TEST_F(LockedMemory, ThatIsUsedUpLeavesProcToTellTheMappings) {
  ExpectNamesAndWarning("0", "mappings are read from /proc");
}

}  // namespace
}  // namespace everflame::test
