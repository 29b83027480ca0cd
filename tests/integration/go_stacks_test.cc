// Go's stacks are right while the runtime moves them, in each release.
#include <gmock/gmock.h>

#include <algorithm>

#include "tests/integration/support/recording.h"
#include "tests/integration/support/tools.h"

namespace everflame::test {
namespace {

class GrowingGoStacks : public ScratchTest, public testing::WithParamInterface<std::string> {};

// goexit; main.main.gowrap1; handle; parse; descend...; then nothing of the program's.
bool HasTheCallersOfDescend(const Sample& sample) {
  const std::vector<std::string> callers = {"runtime.goexit", "main.main.gowrap1", "main.handle",
                                            "main.parse", "main.descend"};
  const auto& frames = sample.user_frames;
  return frames.size() >= callers.size() &&
         std::equal(callers.begin(), callers.end(), frames.begin()) &&
         sample.CountFrames(R"(^main\.)") == sample.CountFrames(R"(^main\.descend$)") + 3;
}

TEST_P(GrowingGoStacks, AreMovedUnderTheFunctionThatNeededTheRoom) {
  RequireTool("bin/" + GetParam());
  const Samples samples = Record("-F 1999 -e cpu -- growth_" + GetParam()).samples;

  const Samples moving = samples.Under("runtime.newstack").Under("runtime.copystack");
  ASSERT_GT(moving.cpu(), 0.3 * samples.cpu()) << samples;
  const Samples right = moving.Where([](const Sample& sample) {
    const auto grow = std::ranges::find(sample.user_frames, "runtime.morestack");
    return HasTheCallersOfDescend(sample) && *(grow - 1) == "main.descend";
  });
  EXPECT_GT(right.cpu(), 0.95 * moving.cpu()) << moving;
  EXPECT_GT(samples.Complete().cpu(), 0.98 * samples.cpu()) << samples.Incomplete();
  const Samples wrong = samples.Under("main.descend").Where([](const Sample& sample) {
    return !sample.truncated() && !HasTheCallersOfDescend(sample);
  });
  EXPECT_TRUE(wrong.empty()) << wrong;
  const Samples rootless = moving.Complete().Where(
      [](const Sample& sample) { return sample.user_frames[0] != "runtime.goexit"; });
  EXPECT_TRUE(rootless.empty()) << rootless;
}

INSTANTIATE_TEST_SUITE_P(Toolchain, GrowingGoStacks, testing::Values("go1.26", "go1.27"));

}  // namespace
}  // namespace everflame::test
