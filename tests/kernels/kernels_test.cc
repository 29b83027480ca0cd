// The same binary on Debian's kernels, with only the Helm chart's capabilities.
// docs/development.md lists the variables that choose the kernel and the capabilities.
#include <gmock/gmock.h>

#include <bit>

#include "tests/kernels/guest.h"

namespace everflame::test {
namespace {

void ExpectFewCapabilities() {
  const uint64_t capabilities = std::stoull(Output("cat capabilities"), nullptr, 16);
  EXPECT_LT(std::popcount(capabilities), 8) << "root has about forty";
}

void ExpectOnCpuStacks(const Samples& samples) {
  const Samples mixed = samples.With("process", "mixed").Under("repeat");
  for (const char* leaf : {"compare_slowly", "handle_signal", "at_the_bottom", "in_vdso"}) {
    EXPECT_GT(mixed.Under(leaf).Complete().cpu(), 0) << leaf << ": " << mixed;
  }
  // Emulation makes exec and exit, which these kernels cannot unwind, far slower than they are.
  const Samples all = samples.With("process", "mixed");
  EXPECT_GT(all.Complete().cpu(), 0.9 * all.cpu()) << all.Incomplete();
  EXPECT_GT(mixed.cpu(), 0.5 * all.cpu()) << all;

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
  ASSERT_NO_FATAL_FAILURE(RunInGuest("record-in-guest"));
  ExpectFewCapabilities();

  const Samples stacks = Samples::Load("stacks.pb.gz");
  ExpectOnCpuStacks(stacks);
  ExpectOffCpuStacks(stacks, Shell("cat stacks.out"));

  const Samples capture = Samples::Load("capture.pb.gz");
  EXPECT_EQ(capture.Values("process"), Names{"twin_a"});
  EXPECT_GT(capture.Under("spin_a").cpu(), 0.3) << capture;
  const Samples history = Samples::Load("history.pb.gz");
  EXPECT_GT(history.Under("spin_a").Complete().cpu(), 0) << history;

  EXPECT_EQ(Output("cat online"), "0,2\n");
  const Samples hotplug = Samples::Load("hotplug.pb.gz");
  EXPECT_GT(hotplug.Under("spin_a").cpu(), 0.3) << "the CPU after the gap: " << hotplug;
  EXPECT_GT(hotplug.Under("spin_b").cpu(), 0.3) << "the CPU that came back: " << hotplug;
}

// The agent limits the CPU time that reading a JVM may take. So this guest's clock counts
// instructions, 2 ns each, and does not depend on how slowly the host emulates them.
TEST_F(Kernels, LetTheAgentReadAnotherUsersJvm) {
  ASSERT_NO_FATAL_FAILURE(RunInGuest("watch-jvm-in-guest", "-icount shift=1 -smp 1"));
  ExpectFewCapabilities();

  const Samples samples = Samples::Load("jvm.pb.gz").With("service_name", "Heap");
  // By its thread, since a walk that fails may have no frames at all.
  const Samples bystander = samples.With("thread", "bystander");
  ASSERT_GT(bystander.wall(), 1) << samples;
  const double whole = bystander.Under("Heap.spinThroughCollections").Complete().wall();
  std::cout << "whole: " << 100 * whole / bystander.wall() << " % of " << bystander.wall()
            << " s\n";
  EXPECT_GT(whole, 0.9 * bystander.wall()) << bystander;
  const Samples allocating = samples.Under("Heap.main").Under("Heap.allocate").Complete();
  EXPECT_GT(allocating.With("thread", "main").cpu(), 0) << samples;
  EXPECT_GT(samples.With("activity", "gc").cpu(), 0) << samples;
  EXPECT_THAT(Output("cat metrics"), testing::HasSubstr("everflame_jvm_heap_used_bytes{"));
  if (Setting("EVERFLAME_CAPABILITIES", "") == "narrow") return;  // It cannot place uprobes.

  EXPECT_GT(bystander.With("state", "gc_pause").offcpu(), 0) << bystander;
  const double truth = Shell("cat java.out").Truth("allocate_bytes");
  EXPECT_NEAR(samples.allocated(), truth, 0.1 * truth);
  EXPECT_NEAR(samples.Under("Heap.allocate").allocated(), truth, 0.25 * truth);
}

}  // namespace
}  // namespace everflame::test
