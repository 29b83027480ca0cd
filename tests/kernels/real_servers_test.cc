// What large servers have and small virtual machines lack: NUMA, swap and crowds of threads.
#include "tests/integration/support/long_tasks.h"
#include "tests/kernels/guest.h"

namespace everflame::test {
namespace {

void RunWithNumaAndSwap(const std::string& script) {
  Output("truncate -s 512M swap");
  RunInGuest(script,
             "-smp 2 -drive file=swap,if=virtio,format=raw "
             "-object memory-backend-ram,id=m0,size=768M -numa node,cpus=0,memdev=m0 "
             "-object memory-backend-ram,id=m1,size=768M -numa node,cpus=1,memdev=m1");
  if (testing::Test::HasFatalFailure()) return;
  EXPECT_GT(Shell("cat before-swapping").Truth("numa_pte_updates"), 0);
  EXPECT_GT(Shell("cat after-swapping").Truth("pswpout"),
            Shell("cat before-swapping").Truth("pswpout"));
}

TEST_F(Kernels, GiveWholeStacksUnderNumaBalancingAndSwapping) {
  ASSERT_NO_FATAL_FAILURE(RunWithNumaAndSwap("lose-pages-in-guest"));

  const Samples samples = Samples::Load("native.pb.gz");
  ExpectWholeAndRight(samples.With("process", "long_tasks"));
  ExpectWholeAndRight(samples.With("process", "swapped"));
}

// These two are too slow under emulation for every change.
TEST_F(Kernels, DISABLED_GiveWholeJavaStacksUnderNumaBalancingAndSwapping) {
  ASSERT_NO_FATAL_FAILURE(RunWithNumaAndSwap("lose-java-pages-in-guest"));

  ExpectWholeAndRight(Samples::Load("balanced.pb.gz").With("thread", "main"));
  ExpectWholeAndRight(Samples::Load("swapped.pb.gz").With("thread", "main"));
}

TEST_F(Kernels, DISABLED_LetTheDefaultAgentShedNothingBeside50000Threads) {
  ASSERT_NO_FATAL_FAILURE(RunInGuest("crowd-in-guest", "-smp 2 -m 6144"));

  std::cout << Output("cat peak; grep -E '^everflame_(memory|tracked)' metrics");
  EXPECT_GT(Shell("cat metrics").Truth("everflame_tracked_threads"), 50000);
  EXPECT_EQ(Shell("grep '^everflame_memory_sheds_total' metrics | grep -v ' 0$'").out, "");
  const Samples history = Samples::Load("history.pb.gz");
  EXPECT_GT(history.Under("sleep_for_good").Complete().offcpu(), 0.95 * 50000 * history.duration());
  const Samples busy = history.With("process", "twin_a");
  EXPECT_GT(busy.Under("spin_a").Complete().cpu(), 0.9 * busy.cpu()) << busy;
}

}  // namespace
}  // namespace everflame::test
