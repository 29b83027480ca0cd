// The same binary on Debian's kernels. EVERFLAME_KERNEL=6.12 picks that series instead of 6.1.
#include <gmock/gmock.h>

#include <cstdlib>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class Kernels : public ScratchTest {};

void ExpectOnCpuStacks(const Samples& samples) {
  const Samples mixed = samples.With("process", "mixed").Under("repeat");
  for (const char* leaf : {"compare_slowly", "handle_signal", "at_the_bottom", "in_vdso"}) {
    EXPECT_GT(mixed.Under(leaf).Complete().cpu(), 0) << leaf << ": " << mixed;
  }
  // Emulation makes exec and exit, which these kernels cannot unwind, far slower than they are.
  const Samples all = samples.With("process", "mixed");
  EXPECT_GT(mixed.Complete().cpu(), 0.9 * all.cpu()) << all.Incomplete();

  const Samples reading = samples.Under("busy_in_read").Complete();
  EXPECT_GT(reading.Under("vfs_read").With("syscall", "read").cpu(), 0.5 * reading.cpu())
      << reading;
}

void ExpectOffCpuStacks(const Samples& samples, const Outcome& truth) {
  const Samples waits = samples.Under("wait_here").Complete();
  EXPECT_NEAR(waits.offcpu(), truth.Truth("offcpu"), 0.15 * truth.Truth("offcpu")) << samples;
  const Samples on_pipe = waits.Matching("pipe_read").With("state", "pipe").With("syscall", "read");
  EXPECT_GT(on_pipe.offcpu(), 0.5 * waits.offcpu()) << waits;

  const Samples stuck = samples.Under("lock_both").Matching("futex_wait").With("state", "lock");
  EXPECT_NEAR(stuck.Complete().offcpu(), 2 * truth.Truth("deadlocked"),
              0.3 * truth.Truth("deadlocked"))
      << samples.With("process", "waits");
}

// One test, because booting takes longer than all that it checks.
TEST_F(Kernels, GiveStacksOnAndOffTheCpuAndFollowCpuHotPlug) {
  const char* chosen = std::getenv("EVERFLAME_KERNEL");
  const std::string series = chosen ? chosen : "6.1";

  const Outcome guest = Shell(EVERFLAME_KERNEL_TESTS "/run-in-guest " + series +
                              " " EVERFLAME_KERNEL_TESTS "/record-in-guest");

  ASSERT_EQ(guest.status, 0) << guest.out << guest.err;
  EXPECT_THAT(Output("cat release"), testing::StartsWith(series + "."));
  const Samples stacks = Samples::Load("stacks.pb.gz");
  ExpectOnCpuStacks(stacks);
  ExpectOffCpuStacks(stacks, Shell("cat stacks.out"));

  const Samples capture = Samples::Load("capture.pb.gz");
  EXPECT_EQ(capture.Values("process"), Names{"twin_a"});
  EXPECT_GT(capture.Under("spin_a").cpu(), 0.3) << capture;

  EXPECT_EQ(Output("cat online"), "0,2\n");
  const Samples hotplug = Samples::Load("hotplug.pb.gz");
  EXPECT_GT(hotplug.Under("spin_a").cpu(), 0.3) << "the CPU after the gap: " << hotplug;
  EXPECT_GT(hotplug.Under("spin_b").cpu(), 0.3) << "the CPU that came back: " << hotplug;
}

}  // namespace
}  // namespace everflame::test
