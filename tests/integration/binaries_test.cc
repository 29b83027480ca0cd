// Names come from the file that was really mapped, and are never guessed.
#include <gmock/gmock.h>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class Binaries : public ScratchTest {};

TEST_F(Binaries, ThatWereReplacedBeforeTheRecordingAreNamedFromTheMappedFile) {
  Output("cp " EVERFLAME_WORKLOADS "/libplugin_a.so plugin.so");
  const Job workload("plugin_host ./plugin.so 100");
  workload.Await("(ready)");
  Output("rm plugin.so && cp " EVERFLAME_WORKLOADS "/libplugin_b.so plugin.so");

  const Samples samples = Record("-F 499 -d 1s -p " + std::to_string(workload.pid())).samples;

  EXPECT_EQ(samples.FrameNames("^spin_"), Names{"spin_a"});
  EXPECT_GT(samples.Under("spin_a").Complete().cpu(), 0.95 * samples.cpu()) << samples;
  EXPECT_THAT(samples.mappings(), testing::Contains(testing::EndsWith("/plugin.so")));
  EXPECT_EQ(samples.FrameNames("deleted"), Names{});
}

TEST_F(Binaries, ThatAreStrippedShowAnOffsetAndNotTheNeighboursName) {
  const Samples samples =
      Record("-F 499 -- plugin_host " EVERFLAME_WORKLOADS "/libplugin_a.so 0.5").samples;

  const Samples in_gap = samples.Under("spin_a");
  const std::string offset = R"(^libplugin_a\.so\+0x[0-9a-f]+$)";
  EXPECT_GT(in_gap.Matching(offset).cpu(), 0.3) << samples;
  EXPECT_EQ(in_gap.FrameNames(offset).size(), 1U) << "one function is one box: " << in_gap;
  EXPECT_EQ(samples.FrameNames("^neighbour"), Names{});
}

TEST_F(Binaries, WithThreeHundredThousandFunctionsCostLittleMemoryAndLoseNoSamples) {
  const double usual_mib = Record("-F 999 -- twin_a 1").peak_memory_mib;

  const Recording run = Record("-F 999 -- many_functions");

  const Samples named = run.samples.Matching(R"(^generated_\d+$)").Complete();
  EXPECT_TRUE(run.Near(named.cpu(), run.Truth("generated"), 0.1));
  EXPECT_LT(run.peak_memory_mib, usual_mib + 32);
}

class StrippedGo : public ScratchTest, public testing::WithParamInterface<std::string> {};

TEST_P(StrippedGo, HasItsFunctionNames) {
  const Samples samples = Record("-F 499 -e cpu -- go_" + GetParam()).samples;

  const Samples named = samples.Under("main.spinInGo").Under("main.callSpinner").Under("main.main");
  EXPECT_GT(named.Complete().cpu(), 0.85 * samples.cpu()) << samples;
  EXPECT_EQ(named.Values("runtime"), Names{"go"});
}

INSTANTIATE_TEST_SUITE_P(Linked, StrippedGo, testing::Values("plain", "cgo", "pie"));

}  // namespace
}  // namespace everflame::test
