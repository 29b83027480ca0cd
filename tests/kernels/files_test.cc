// What a mapping is, where older kernels or huge pages make a difference.
#include "tests/kernels/guest.h"

namespace everflame::test {
namespace {

TEST_F(Kernels, NameFilesThatOverlayfsCopiedUpAndShareThoseOfALayer) {
  Output("make-image image");
  ASSERT_NO_FATAL_FAILURE(RunInGuest("overlay-in-guest"));

  const Samples samples = Samples::Load("overlay.pb.gz");
  const Samples copied_up = samples.With("process", "twin_a");
  EXPECT_GT(copied_up.Under("__libc_start_main").Under("spin_a").Complete().cpu(),
            0.5 * copied_up.cpu())
      << copied_up;
  EXPECT_EQ(copied_up.FrameNames(R"(^(twin_a|libc\.so\.6)\+0x)"), Names{}) << copied_up;
  EXPECT_EQ(samples.Under("spin_b").Values("pid").size(), 2U) << samples;
  EXPECT_EQ(Output("cat descriptors"), "1\n");
}

// A JVM takes minutes under emulation.
TEST_F(Kernels, DISABLED_NameAJvmWithLargePages) {
  ASSERT_NO_FATAL_FAILURE(RunInGuest("large-pages-in-guest"));

  EXPECT_EQ(Shell("grep -v /anon_hugepage code-cache").out, "");
  const Samples main = Samples::Load("jvm.pb.gz").With("thread", "main");
  EXPECT_GT(main.Under("Spin.main").Under("Workload.spin").Complete().cpu(), 0.9 * main.cpu())
      << main;
  EXPECT_EQ(main.FrameNames("unnamed"), Names{});
}

}  // namespace
}  // namespace everflame::test
