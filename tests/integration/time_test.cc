// Recorded time agrees with what the workloads measured themselves.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class CpuTime : public ScratchTest {};

TEST_F(CpuTime, STATISTICAL_IsSharedOutAsTheThreadsClockSays) {
  const Recording run = Record("-F 999 -- mixed");

  const Names phases = {"in_callback", "in_signal_handler", "in_deep_stack", "in_vdso",
                        "in_plt_stub"};
  double total = 0;
  for (const std::string& phase : phases) total += run.Truth(phase);
  const Samples samples = run.samples.Under("repeat");
  EXPECT_TRUE(run.Near(samples.cpu(), total, 0.05));
  for (const std::string& phase : phases) {
    EXPECT_NEAR(samples.Under(phase).cpu() / samples.cpu(), run.Truth(phase) / total,
                0.025 + std::min(run.stolen / total, 0.04))
        << phase;
  }
  EXPECT_EQ(samples.Where([](auto& s) { return s.cpu > 0; }).Values("state"), Names{"running"});
}

TEST_F(CpuTime, InASystemCallHasItsNameAndItsKernelStack) {
  const Samples samples = Record("-F 999 -e cpu -- waits busy-in-read").samples;

  const Samples reading = samples.Under("busy_in_read").With("syscall", "read").Under("vfs_read");
  EXPECT_GT(reading.cpu(), 0.85 * samples.cpu()) << samples;
}

TEST_F(CpuTime, InUserModeHasNoSystemCall) {
  const Samples spinning =
      Record("-F 999 -e cpu -- recursion 1 400").samples.Under("at_the_bottom");

  EXPECT_EQ(spinning.Values("syscall"), Names{""});
}

struct WaitKind {
  std::string state;
  std::string syscall;
};

void PrintTo(const WaitKind& kind, std::ostream* out) { *out << kind.state; }

class WaitStates : public ScratchTest, public testing::WithParamInterface<WaitKind> {};

TEST_P(WaitStates, HaveTheRightLengthReasonAndSystemCall) {
  const auto& [state, syscall] = GetParam();
  const Recording run = Record("-F 999 -- wait_states " + state);

  const Samples waiter = run.samples.With("thread", "waiter");
  const Samples waits = waiter.Under("wait_here");
  const bool many_short_waits = state == "disk" || state == "runqueue";
  EXPECT_TRUE(run.Near(waits.offcpu(), run.Truth("offcpu"), many_short_waits ? 0.15 : 0.05));
  EXPECT_TRUE(run.Near(waiter.wall(), run.Truth("wall"), 0.05));
  EXPECT_NEAR(waiter.wall(), waiter.cpu() + waiter.offcpu(), 1e-6);
  EXPECT_GT(waits.Complete().offcpu(), 0.99 * waits.offcpu()) << waits.Incomplete();

  // On a busy machine any wait ends with some time in the run queue.
  const Samples judged = state == "runqueue" ? waits : waits.Without("state", "runqueue");
  Samples right = judged.With("state", state);
  if (!syscall.empty()) right = right.With("syscall", syscall).Matching("^schedule");
  EXPECT_GT(right.offcpu(), 0.95 * judged.offcpu()) << judged;
  EXPECT_GT(right.offcpu(), (many_short_waits ? 0.05 : 0.5) * waits.offcpu()) << waits;
}

INSTANTIATE_TEST_SUITE_P(Each, WaitStates,
                         testing::Values(WaitKind{"lock", "futex"}, WaitKind{"idle", "futex"},
                                         WaitKind{"sleep", "clock_nanosleep"},
                                         WaitKind{"pipe", "read"}, WaitKind{"network", "read"},
                                         WaitKind{"poll", "poll"}, WaitKind{"disk", "fdatasync"},
                                         WaitKind{"runqueue", ""}));

class Waits : public ScratchTest {};

TEST_F(Waits, OfADeadlockThatBeganEarlierFillTheRecording) {
  const Job workload("waits endless-deadlock");
  workload.Await("(ready)");

  const Recording run = Record("-d 1s -p " + std::to_string(workload.pid()));

  const Samples stuck = run.samples.Under("lock_both").With("state", "lock").Complete();
  EXPECT_EQ(stuck.Values("tid").size(), 2U) << run.samples;
  EXPECT_TRUE(run.Near(stuck.offcpu(), 2 * run.samples.duration(), 0.05));
}

TEST_F(Waits, OfADeadlockThatBeginsLaterLastUntilTheProcessEnds) {
  const Recording run = Record("-- waits brief-deadlock");

  const Samples stuck = run.samples.Under("lock_both").With("state", "lock").Complete();
  EXPECT_TRUE(run.Near(stuck.offcpu(), 2 * run.Truth("deadlocked"), 0.05));
}

TEST_F(Waits, WeighWhatTheyLastedWhetherShortOrLong) {
  const Recording run = Record("-- waits naps");

  EXPECT_TRUE(run.Near(run.samples.Under("short_naps").offcpu(), run.Truth("short_naps"), 0.15));
  EXPECT_TRUE(run.Near(run.samples.Under("long_naps").offcpu(), run.Truth("long_naps"), 0.05));
  const Samples blocked = run.samples.Under("short_naps").Without("state", "runqueue");
  EXPECT_GT(blocked.With("state", "sleep").offcpu(), 0.95 * blocked.offcpu()) << blocked;
}

TEST_F(Waits, OnThousandsOfPathsKeepTheirOwnKernelStacks) {
  const Recording run = Record("-F 999 -- waits many-paths");

  const Samples reads = run.samples.Under("end_in_read");
  const Samples futexes = run.samples.Under("end_in_futex");
  EXPECT_GT(reads.Matching("^timerfd_read").With("syscall", "read").offcpu(), 0.1) << reads;
  EXPECT_GT(futexes.Matching("futex_wait").With("syscall", "futex").offcpu(), 0.1) << futexes;
  EXPECT_EQ(reads.FrameNames("sys_futex|futex_wait"), Names{});
  EXPECT_EQ(futexes.FrameNames("sys_read|timerfd_read"), Names{});
  const auto odd_right_turns = [](auto& sample) {
    return sample.CountFrames("^go_right$") % 2 == 1;
  };
  EXPECT_TRUE(reads.Where(std::not_fn(odd_right_turns)).empty());
  EXPECT_TRUE(futexes.Where(odd_right_turns).empty());
  EXPECT_TRUE(run.Near(run.samples.Under("many_paths").offcpu(), run.Truth("many_paths"), 0.15));
}

// The seconds under a function, as an independent reader finds them in each output format.
double SecondsInFolded(const std::string& type, const std::string& function) {
  return std::stod(Output("everflame convert recorded.pb.gz -o - --type " + type + " | awk '/" +
                          function + "/ { sum += $NF } END { print sum / 1e6 }'"));
}

double SecondsInPprof(const std::string& type, const std::string& function) {
  return std::stod(Output("pprof -symbolize=none -top -unit=s -sample_index=" + type +
                          " recorded.pb.gz | awk '$6 == \"" + function + "\" { print $4 + 0 }'"));
}

double SecondsInSpeedscope(const std::string& type, const std::string& function) {
  return std::stod(Output("everflame convert recorded.pb.gz -o out.speedscope.json --type " + type +
                          R"( && python3 -c '
import json, sys
file = json.load(open("out.speedscope.json"))
names = [frame["name"] for frame in file["shared"]["frames"]]
unit = {"seconds": 1, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
print(sum(weight * unit[profile["unit"]] for profile in file["profiles"]
          for stack, weight in zip(profile["samples"], profile["weights"])
          if any(names[frame] == sys.argv[1] for frame in stack)))' )" +
                          function));
}

class Frequency : public ScratchTest, public testing::WithParamInterface<int> {};

TEST_P(Frequency, DoesNotChangeHowLongSpinningAndSleepingTook) {
  const Recording run = Record("-F " + std::to_string(GetParam()) + " -- waits spin-and-sleep");

  const double spun = run.samples.Under("spin_ten_seconds").cpu();
  const double slept = run.samples.Under("sleep_ten_seconds").offcpu();
  const double three_standard_errors = 3 / std::sqrt(10.0 * GetParam());
  EXPECT_TRUE(run.Near(spun, run.Truth("spin_ten_seconds"), three_standard_errors));
  EXPECT_TRUE(run.Near(slept, run.Truth("sleep_ten_seconds"), 0.05));
  for (const auto seconds_in : {SecondsInFolded, SecondsInPprof, SecondsInSpeedscope}) {
    EXPECT_NEAR(seconds_in("cpu", "spin_ten_seconds"), spun, 0.02);
    EXPECT_NEAR(seconds_in("offcpu", "sleep_ten_seconds"), slept, 0.02);
  }
}

INSTANTIATE_TEST_SUITE_P(Hertz, Frequency, testing::Values(19, 99));

}  // namespace
}  // namespace everflame::test
