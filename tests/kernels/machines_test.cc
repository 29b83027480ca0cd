// Machines that the profiler could harm, or that could be too large for it.
#include <gmock/gmock.h>

#include "tests/kernels/guest.h"

namespace everflame::test {
namespace {

using testing::HasSubstr;

void ExpectBystandersSampled(const Samples& samples) {
  const Samples steady = samples.With("process", "strain");
  EXPECT_GT(steady.Under("steady_spin").Complete().cpu(), 0.5 * steady.cpu()) << steady;
  EXPECT_GT(steady.Under("steady").Complete().offcpu(), 0.5 * steady.offcpu()) << steady;
  EXPECT_NEAR(steady.wall(), samples.duration(), 0.2 * samples.duration()) << steady;
  // Only a sweep can see a process that never wakes.
  EXPECT_GT(samples.With("process", "fuse_victim").Matching("pause").Complete().offcpu(), 0);
}

// The guest gives up if a bystander's forks stall, or if uprobes do not come and go when it is
// safe.
TEST_F(Kernels, LetOthersForkAndBeSampledBesideAHungMount) {
  ASSERT_NO_FATAL_FAILURE(RunInGuest("hang-mount-in-guest"));

  ExpectBystandersSampled(Samples::Load("hung.pb.gz"));
  EXPECT_EQ(Output("cat while-stuck.out").find("probed"), std::string::npos);
  EXPECT_EQ(Output("cat after-exit.out").find("unprobed"), std::string::npos);
  EXPECT_THAT(Output("cat agent.log"), HasSubstr("is on a file system that can hang"));
  const std::string comments = Output("zcat hung.pb.gz");
  EXPECT_TRUE(comments.find("(jvms_on_remote_file_systems): 2") != std::string::npos);
  EXPECT_TRUE(comments.find("(jvms_probed_late): 1") != std::string::npos);
}

// A JVM starts too slowly under emulation for every change.
TEST_F(Kernels, DISABLED_ProfileARealJvmOnAHungMountWithoutUprobes) {
  ASSERT_NO_FATAL_FAILURE(RunInGuest("hang-jvm-in-guest"));

  const Samples samples = Samples::Load("hung.pb.gz");
  // Its Java frames are out of reach: HotSpot's tables lie in pages that hang.
  EXPECT_GT(samples.With("process", "java").wall(), samples.duration()) << samples;
  EXPECT_GT(samples.Under("steady_spin").Complete().cpu(), 0) << samples;
  EXPECT_THAT(Output("cat doctor-while-hung.out"), HasSubstr("no Java stacks"));
  EXPECT_THAT(Output("grep '^warning  *jvm pauses' doctor.out"), HasSubstr("can hang"));
}

TEST_F(Kernels, LeaveIsolatedCpusAloneAndExplainLockdown) {
  ASSERT_NO_FATAL_FAILURE(RunInGuest("isolate-cpu-in-guest", "", "isolcpus=2"));

  const auto interrupts = [](const std::string& kind) {
    return Shell("cat interrupts.after").Truth(kind) - Shell("cat interrupts.before").Truth(kind);
  };
  // The kernel has a few reasons of its own. The sampler's timer would fire 1,200 times.
  EXPECT_LT(interrupts("timer"), 120);
  EXPECT_LT(interrupts("calls"), 4);
  EXPECT_EQ(Output("cat perf-buffers"), "2\n");

  const Samples isolated = Samples::Load("isolated.pb.gz").With("process", "wait_states");
  EXPECT_GT(isolated.Under("wait_here").Complete().offcpu(),
            0.5 * Shell("cat isolated.out").Truth("offcpu"))
      << isolated;
  EXPECT_THAT(Output("cat agent.log"), HasSubstr("on the isolated CPU 2"));
  EXPECT_THAT(Output("cat lockdown.out"), HasSubstr("boot with lockdown=integrity"));
}

// It takes many minutes, so raise EVERFLAME_GUEST_SECONDS. EVERFLAME_GUEST_CPUS picks another
// number. The kernel is kept from calibrating each CPU, which takes seconds.
TEST_F(Kernels, DISABLED_FitTheDefaultAgentOnVeryManyCpus) {
  const std::string cpus = Setting("EVERFLAME_GUEST_CPUS", "255");
  ASSERT_NO_FATAL_FAILURE(RunInGuest("many-cpus-in-guest",
                                     "-accel tcg,thread=single -m 3072 -smp " + cpus,
                                     "lpj=4000000 tsc=reliable nowatchdog"));

  EXPECT_EQ(Output("cat cpus"), cpus + "\n");
  EXPECT_EQ(Output("grep -c '^everflame_memory_sheds_total.* 0$' metrics"), "6\n");
  EXPECT_EQ(Shell("grep '^everflame_samples_lost_total.* [1-9]' metrics").out, "");
  EXPECT_GT(Samples::Load("many.pb.gz").Under("steady_spin").Complete().cpu(), 0);
  std::cout << Output("cat peak; grep '^everflame_memory_used_bytes' metrics");
}

}  // namespace
}  // namespace everflame::test
