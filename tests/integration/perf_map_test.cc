// Generated code is named through perf maps. tests/workloads/jit.c explains its arguments.
#include <gmock/gmock.h>

#include <algorithm>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class PerfMaps : public ScratchTest {
 protected:
  void SetUp() override {
    ScratchTest::SetUp();
    MakeContainer("root");
  }

  static void MakeContainer(const std::string& root) {
    Output("mkdir -p " + root + "/tmp && cp " EVERFLAME_WORKLOADS "/jit " + root);
  }

  // The workload is PID 1 there, so its map is ROOT/tmp/perf-1.map.
  static std::string InContainer(const std::string& root) {
    return "unshare --pid --fork --mount --root=" + root + " /jit ";
  }

  static Recording RecordJit(const std::string& steps) {
    return Record("-F 499 -e cpu -- " + InContainer("root") + steps);
  }

  // Whether the name has the time of that many of the workload's runs.
  static testing::AssertionResult Ran(const Recording& run, const std::string& name, int runs = 1) {
    return run.Near(run.samples.Under(name).cpu(), 0.3 * runs, 0.25) << " Wanted: " << name;
  }
};

TEST_F(PerfMaps, ResolveEverySpellingOfAGoodLineAndSkipBadOnes) {
  const Recording run = RecordJit(
      R"(append $'0x10000000 0x40 prefixed\n\nnot a line\n10000040\n)"
      R"(00000000100000C0 0040 Größe, with spaces\r\n10000100 zz bad_size\n' run 0 run 3 run 4)");

  EXPECT_TRUE(Ran(run, "prefixed"));
  EXPECT_TRUE(Ran(run, "Größe, with spaces"));
  EXPECT_EQ(run.samples.FrameNames("bad_size"), Names{});
  const Samples named = run.samples.Under("prefixed");
  EXPECT_GT(named.Under("main").Complete().cpu(), 0.98 * named.cpu()) << named;
}

// A map has no timestamps, so each pause lets the profiler see the samples before the next line.
TEST_F(PerfMaps, GiveASampleTheNewestLineAtItsTime) {
  const Recording run = RecordJit(R"(append $'10000000 80 entry_a\n' run 0 sleep 0.5 )"
                                  R"(append $'10000000 80 entry_b\n' run 1 sleep 0.5 )"
                                  R"(append $'10000040 40 entry_c\n' run 0 run 1)");

  EXPECT_TRUE(Ran(run, "entry_a"));
  EXPECT_TRUE(Ran(run, "entry_b", 2));
  EXPECT_TRUE(Ran(run, "entry_c"));
}

TEST_F(PerfMaps, WaitForTheRestOfALineThatIsCut) {
  const Recording run =
      RecordJit(R"(append 1000 run 0 append '0000 4' run 0 append '0 whole_na' run 0 sleep 0.5 )"
                R"(append $'me\n' run 0)");

  EXPECT_EQ(run.samples.FrameNames("^whole"), Names{"whole_name"});
  EXPECT_GT(run.samples.Under("whole_name").cpu(), 0.2);
}

TEST_F(PerfMaps, OfTwoContainersWithTheSamePidStayApart) {
  MakeContainer("other");
  const Recording run =
      Record("-F 499 -e cpu -- bash -c \"" + InContainer("root") +
             R"(append $'10000000 40 in_first\n' run-in-thread 0 & )" + InContainer("other") +
             R"(append $'10000000 40 in_second\n' run-in-thread 0 run-in-thread 0; wait")");

  EXPECT_TRUE(Ran(run, "in_first"));
  EXPECT_TRUE(Ran(run, "in_second", 2));
  EXPECT_NE(run.samples.Under("in_first").Values("pid"),
            run.samples.Under("in_second").Values("pid"));
}

// In these two, the link's target also exists outside the container, with another name in it.
TEST_F(PerfMaps, FollowALinkedMapInsideTheContainer) {
  Output(R"(echo '10000000 40 outside' >map && mkdir -p "root/$PWD" &&
            ln -s "$PWD/map" root/tmp/perf-1.map)");

  EXPECT_TRUE(Ran(RecordJit(R"(append $'10000000 40 inside\n' run 0)"), "inside"));
}

TEST_F(PerfMaps, FollowALinkedTmpInsideTheContainer) {
  Output(R"(mkdir elsewhere root/elsewhere && echo '10000000 40 outside' >elsewhere/perf-1.map &&
            rmdir root/tmp && ln -s ../elsewhere root/tmp)");

  EXPECT_TRUE(Ran(RecordJit(R"(append $'10000000 40 inside\n' run 0)"), "inside"));
}

TEST_F(PerfMaps, ThatAreAFifoOrADeviceAreLeftAlone) {
  for (const std::string kind : {"p", "c 1 5"}) {  // The second is /dev/zero.
    Output("rm -f root/tmp/perf-1.map && mknod root/tmp/perf-1.map " + kind);

    EXPECT_TRUE(Ran(RecordJit("run 0"), "call_generated")) << kind;
  }
}

TEST_F(PerfMaps, ThatAppearLateGrowHugeAndShrinkCostOnlyTheirLiveEntries) {
  const double usual_mib = RecordJit("run 0").peak_memory_mib;

  const Recording run = RecordJit(
      R"(run 5 sleep 0.5 flood 1000000 run 7 sleep 2 rewrite $'100001c0 40 rewritten\n' run 7)");

  EXPECT_TRUE(Ran(run, "flood_7"));
  EXPECT_TRUE(Ran(run, "rewritten"));
  EXPECT_LT(run.peak_memory_mib, usual_mib + 24);  // The file has 58 MiB.
}

TEST_F(PerfMaps, ThatAJvmWritesAfterTheSamplesStillNameThem) {
  for (const std::string arguments : {"-XX:+DumpPerfMapAtExit 3 1", "3 1 jcmd"}) {
    const Samples samples = Record("-F 499 -e cpu -- java-recursion " + arguments).samples;

    EXPECT_GT(samples.Matching(R"(Recursion\.atTheBottom)").Matching(R"(Recursion\.main)").cpu(),
              0.05)
        << arguments << ": " << samples;
  }
}

TEST_F(PerfMaps, WorkBesideAnExecutableFileThatIsNotElf) {
  const Recording run = RecordJit(R"(run-from-file /code append $'10000000 40 named\n' run 0)");

  EXPECT_TRUE(Ran(run, "named"));
  EXPECT_TRUE(Ran(run, "call_generated", 2));
  EXPECT_LT(std::ranges::count(run.err, '\n'), 40) << run.err;
}

}  // namespace
}  // namespace everflame::test
