// Fibers have roots of their own, and a thread that jumps between frames gets no false caller.
#include <gmock/gmock.h>

#include <algorithm>
#include <span>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class Jumps : public ScratchTest {
 protected:
  using Callers = std::map<std::string, Names>;

  // The samples in which a function that `callers` lists is called by anything else.
  static Samples WithOtherCallers(const Samples& samples, const Callers& callers) {
    return samples.Where([&](const Sample& sample) {
      const auto is_wrong = [&](const std::string& caller, const std::string& callee) {
        const auto known = callers.find(callee);
        return known != callers.end() && !known->second.contains(caller);
      };
      const auto& frames = sample.user_frames;
      const auto first = frames.begin() + (sample.truncated() ? 1 : 0);
      return std::adjacent_find(first, frames.end(), is_wrong) != frames.end();
    });
  }
};

TEST_F(Jumps, AFibersStackIsWhole) {
  const Samples work = Record("-F 999 -e cpu -- jumps one_fiber").samples.Under("work_in_fiber");

  ASSERT_GT(work.cpu(), 0.2);
  EXPECT_TRUE(work.Incomplete().empty()) << work.Incomplete();
  EXPECT_THAT(std::span(work.front().user_frames).first(3),
              testing::ElementsAre("__start_context", "long_fiber", "work_in_fiber"));
}

TEST_F(Jumps, AFibersStackIsCopiedOnlyToTheEndOfItsMapping) {
  // Nothing drains the ring meanwhile, and 300 of the largest copies would overrun it.
  const Recording undrained =
      Record("-F 999 -e cpu -- sh -c 'kill -STOP $PPID; jumps guarded_fiber; kill -CONT $PPID'");
  const std::string lost =
      Output("everflame report --json recorded.pb.gz | jq -j .trust.lost_samples");
  const Samples work = Record("-F 999 -e cpu -- jumps guarded_fiber").samples.Under("long_fiber");

  EXPECT_GT(undrained.samples.cpu(), 0.2);
  EXPECT_EQ(lost, "0");
  EXPECT_GT(work.cpu(), 0.2);
  EXPECT_TRUE(work.Incomplete().empty()) << work.Incomplete();
}

TEST_F(Jumps, AFibersStackIsWholeWithoutSymbols) {
  const Samples samples = Record("-F 999 -e cpu -- jumps_stripped one_fiber").samples;

  ASSERT_GT(samples.cpu(), 0.2);
  const Samples cut = samples.Where(&Sample::truncated);
  EXPECT_LT(cut.cpu(), 0.01 * samples.cpu()) << cut;
}

TEST_F(Jumps, ABoostFibersStackIsWholeAndItsSwitchesHaveNoFalseCaller) {
  const Samples samples = Record("-F 4999 -e cpu -- jumps boost_fibers").samples;

  const Samples work = samples.Under("work_in_fiber");
  ASSERT_GT(work.cpu(), 0.2);
  EXPECT_TRUE(work.Incomplete().empty()) << work.Incomplete();
  EXPECT_GT(samples.Under("jump_fcontext").cpu(), 0.05) << samples;
  const Samples wrong = WithOtherCallers(
      samples,
      {{"boost_fiber", {"make_fcontext"}}, {"jump_fcontext", {"boost_fiber", "boost_fibers"}}});
  EXPECT_TRUE(wrong.empty()) << wrong;
}

TEST_F(Jumps, BetweenFibersHaveNoFalseCaller) {
  const Samples samples = Record("-F 4999 -e cpu -- jumps many_fibers").samples;

  EXPECT_GT(samples.Complete().cpu(), 0.8 * samples.cpu()) << samples.Incomplete();
  EXPECT_GT(samples.Under("swapcontext").Under("many_fibers").cpu(), 0.1) << samples;
  EXPECT_GT(samples.Under("setcontext").Under("__start_context").cpu(), 0.1) << samples;
  const Samples wrong = WithOtherCallers(samples, {{"swapcontext", {"many_fibers"}},
                                                   {"setcontext", {"__start_context"}},
                                                   {"short_fiber", {"__start_context"}}});
  EXPECT_TRUE(wrong.empty()) << wrong;
}

TEST_F(Jumps, ByLongjmpSkipNoCaller) {
  const Samples jumping =
      Record("-F 4999 -e cpu -- jumps long_jumps").samples.Matching("^(_+|sig)*longjmp");

  EXPECT_GT(jumping.Under("give_up").cpu(), 0.02) << jumping;
  const Samples wrong = jumping.Where(
      [](const Sample& sample) { return !sample.truncated() && !sample.HasFrame("give_up"); });
  EXPECT_TRUE(wrong.empty()) << wrong;
}

// Stopping the profiler makes it read every sample after the workload has ended.
TEST_F(Jumps, ToAnExceptionsHandlersAreFollowedWithoutTheProcess) {
  const Samples samples =
      Record("-F 499 -e cpu -- sh -c 'kill -STOP $PPID; exceptions; kill -CONT $PPID'")
          .samples.With("process", "exceptions");

  EXPECT_GT(samples.Complete().cpu(), 0.975 * samples.cpu()) << samples.Incomplete();
}

TEST_F(Jumps, ToAnExceptionsHandlersHaveNoFalseCaller) {
  const Samples samples = Record("-F 4999 -e cpu -- exceptions").samples;

  EXPECT_GT(samples.Complete().cpu(), 0.98 * samples.cpu()) << samples.Incomplete();
  EXPECT_GT(samples.Under("_Unwind_Resume").cpu(), 0.1) << samples;
  const Samples wrong = WithOtherCallers(samples, {{"Serve", {"main"}},
                                                   {"Handle", {"Serve"}},
                                                   {"Parse", {"Handle"}},
                                                   {"Validate", {"Parse"}},
                                                   {"_Unwind_RaiseException", {"__cxa_throw"}},
                                                   {"_Unwind_Resume", {"Handle", "Parse"}}});
  EXPECT_TRUE(wrong.empty()) << wrong;
}

}  // namespace
}  // namespace everflame::test
