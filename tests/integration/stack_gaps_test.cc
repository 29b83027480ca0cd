// What the kernel cannot copy of a stack is recovered, or else marked with the reason.
#include <gmock/gmock.h>

#include <csignal>

#include "tests/integration/support/long_tasks.h"
#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class StackGaps : public ScratchTest {
 protected:
  static Samples Run(const std::string& arguments) {
    return Record("-F 999 -e cpu -- long_tasks " + arguments).samples;
  }
};

TEST_F(StackGaps, InPagesOutsideThePageTableAreFilled) { ExpectWholeAndRight(Run("unmapped 1 3")); }

TEST_F(StackGaps, InPagesOutsideThePageTableNeverGetALaterTasksCallers) {
  const Samples samples = Run("unmapped 200 0.01");

  EXPECT_GT(InLeaves(samples).cpu(), 1);
  ExpectNoWrongCaller(samples);
}

TEST_F(StackGaps, BeyondTheCopyAreFilledWhileTheyStayTheSame) {
  const Samples leaves = InLeaves(Run("deep 1 3"));

  // Nothing but time shows that they do.
  EXPECT_GT(leaves.Complete().cpu(), 0.9 * leaves.cpu()) << leaves;
  ExpectNoWrongCaller(leaves);
}

TEST_F(StackGaps, BeyondTheCopyStayCutAndSayWhyIfTheyKeepChanging) {
  const Samples samples = Run("deep 700 0.003");

  EXPECT_GT(InLeaves(samples).cpu(), 1);
  ExpectNoWrongCaller(samples);
  EXPECT_THAT(Output("pprof -symbolize=none -comments recorded.pb.gz"),
              testing::HasSubstr("stacks truncated (beyond_copy): "));
}

TEST_F(StackGaps, ThatAreOneLargeBufferCostNoCaller) {
  ExpectWholeAndRight(Run("buffer 300 0.003"));
}

TEST_F(StackGaps, DoNotCutADeepFiber) { ExpectWholeAndRight(Run("fiber 300 0.003")); }

TEST_F(StackGaps, DoNotCutTheDeepStackOfAThreadThatWaits) {
  const Job workload("long_tasks deep 1 600");
  const std::string pid = std::to_string(workload.pid());
  ASSERT_TRUE(
      Eventually([&] { return std::stoi(Output("cut -d' ' -f14 /proc/" + pid + "/stat")) > 5; }));
  workload.SignalGroup(SIGSTOP);

  const Samples leaves = InLeaves(Record("-d 200ms -p " + pid).samples);

  EXPECT_GT(leaves.offcpu(), 0.15);
  EXPECT_TRUE(leaves.Incomplete().empty()) << leaves;
  ExpectNoWrongCaller(leaves);
}

}  // namespace
}  // namespace everflame::test
