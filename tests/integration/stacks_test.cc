// Stacks are complete, and hold no frame that was not there.
#include <gmock/gmock.h>

#include <algorithm>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

struct RealProgram {
  std::string name;     // As tests/workloads/real-program knows it.
  std::string process;  // The one that does the work.
  std::string frame;    // A pattern for a name that it must show.
};

void PrintTo(const RealProgram& program, std::ostream* out) { *out << program.name; }

class RealPrograms : public ScratchTest, public testing::WithParamInterface<RealProgram> {};

TEST_P(RealPrograms, ReachTheThreadsRoot) {
  const Recording run = Record("-F 999 -e cpu -- real-program " + GetParam().name);

  const Samples samples = run.samples.With("process", GetParam().process);
  ASSERT_GT(samples.cpu(), 0.1) << run.samples;
  EXPECT_GE(samples.Complete().cpu() / samples.cpu(), 0.99) << samples.Incomplete();
  EXPECT_GT(samples.Matching(GetParam().frame).cpu() / samples.cpu(), 0.1) << samples;
}

INSTANTIATE_TEST_SUITE_P(
    Debian, RealPrograms,
    testing::Values(RealProgram{"xz", "xz", R"(^liblzma\.so[.0-9]*\+0x[0-9a-f]+$)"},
                    RealProgram{"sqlite3", "sqlite3", "^sqlite3VdbeExec$"},
                    RealProgram{"python3", "python3", "^_PyEval_EvalFrameDefault$"},
                    RealProgram{"redis", "redis-server", "^processCommand$"},
                    RealProgram{"gcc", "cc1plus", "^toplev::main"},
                    RealProgram{"clang", "clang++-19", "^clang::ParseAST"},
                    RealProgram{"prometheus", "prometheus", R"(promql\.\(\*evaluator\)\.eval$)"},
                    RealProgram{"node", "node", "fibonacci"}));

class Stacks : public ScratchTest {};

// True if the stack has these frames in this order, whatever lies between them.
bool PassesThrough(const Sample& sample, const std::vector<std::string>& callers) {
  auto frame = sample.user_frames.begin();
  for (const std::string& caller : callers) {
    frame = std::find(frame, sample.user_frames.end(), caller);
    if (frame == sample.user_frames.end()) return false;
  }
  return true;
}

// The samples of `mixed` that are not marked as truncated, yet have the wrong callers.
Samples WithWrongCallers(const Samples& samples) {
  static const std::map<std::string, std::string> kPhaseOf = {
      {"compare_slowly", "in_callback"},  {"handle_signal", "in_signal_handler"},
      {"at_the_bottom", "in_deep_stack"}, {"in_vdso", "in_vdso"},
      {"__vdso_clock_gettime", "repeat"}, {"labs", "in_plt_stub"}};
  return samples.Where([](const Sample& sample) {
    return !sample.truncated() && std::ranges::any_of(kPhaseOf, [&](const auto& entry) {
      const auto& [leaf, phase] = entry;
      return sample.HasFrame(leaf) && !PassesThrough(sample, {"main", "repeat", phase, leaf});
    });
  });
}

TEST_F(Stacks, CrossCallbacksSignalFramesDeepRecursionTheVdsoAndPltStubs) {
  const Samples samples = Record("-F 999 -e cpu -- mixed").samples;

  EXPECT_GE(samples.Complete().cpu() / samples.cpu(), 0.995) << samples.Incomplete();
  EXPECT_TRUE(WithWrongCallers(samples).empty()) << WithWrongCallers(samples);
  EXPECT_GT(samples.Under("compare_slowly").Matching("qsort").cpu(), 0.1) << samples;
  EXPECT_GT(samples.Under("handle_signal").Matching("raise$").cpu(), 0.1) << samples;
  EXPECT_GT(samples.Under("in_vdso").Matching("vdso.*(clock_gettime|0x)").cpu(), 0.05) << samples;
  const Samples deep = samples.Under("at_the_bottom");
  EXPECT_GT(deep.cpu(), 0.1);
  EXPECT_TRUE(deep.Where([](auto& s) { return s.CountFrames("^descend$") != 700; }).empty());
}

TEST_F(Stacks, OfAMuslProgramReachMainOrSayThatTheyDoNot) {
  const Samples samples = Record("-F 999 -e cpu -- mixed_musl").samples;

  EXPECT_TRUE(WithWrongCallers(samples).empty()) << WithWrongCallers(samples);
  const Samples silently_cut =
      samples.Where([](auto& sample) { return !sample.truncated() && !sample.HasFrame("main"); });
  EXPECT_LT(silently_cut.cpu(), 0.01 * samples.cpu()) << silently_cut;  // Start-up and exit.
  EXPECT_GT(samples.Under("at_the_bottom").Under("main").cpu(), 0.2) << samples;
}

TEST_F(Stacks, ShowInlinedCalls) {
  const Samples samples = Record("-F 999 -e cpu -- mixed").samples.Under("at_the_bottom");

  EXPECT_GT(samples.Under("count_down").cpu(), 0.9 * samples.cpu()) << samples;
}

class Recursion : public ScratchTest, public testing::WithParamInterface<size_t> {
 protected:
  static void ExpectEveryFrameUpToTheLimit(const Samples& bottom, const std::string& descend) {
    constexpr size_t kDefaultMaxDepth = 1024;
    const Samples right = bottom.Where([&](const Sample& sample) {
      const size_t frames = sample.CountFrames(descend);
      if (GetParam() < kDefaultMaxDepth) return sample.complete() && frames == GetParam();
      return sample.truncated() && frames > kDefaultMaxDepth - 24 && frames <= kDefaultMaxDepth;
    });
    ASSERT_GT(bottom.cpu(), 0.05);
    EXPECT_GE(right.cpu() / bottom.cpu(), 0.99) << bottom;
  }
};

TEST_P(Recursion, InCIsCompleteUpToTheLimitAndMarkedPastIt) {
  const Recording run = Record("-F 499 -e cpu -- recursion " + std::to_string(GetParam()) + " 400");

  const Samples bottom = run.samples.Under("at_the_bottom");
  ExpectEveryFrameUpToTheLimit(bottom, "^descend$");
  EXPECT_TRUE(run.Near(bottom.cpu(), run.Truth("at_the_bottom"), 0.15));
}

TEST_P(Recursion, InJavaIsCompleteUpToTheLimitAndMarkedPastIt) {
  const Recording run = Record("-F 499 -e cpu -- java -cp " EVERFLAME_WORKLOADS " Recursion " +
                               std::to_string(GetParam()) + " 1");

  ExpectEveryFrameUpToTheLimit(run.samples.Matching(R"(Recursion\.atTheBottom)"),
                               R"(Recursion\.descend)");
}

INSTANTIATE_TEST_SUITE_P(Depth, Recursion, testing::Values(100, 500, 2000));

TEST_F(Stacks, GoAsDeepAsMaxDepthSays) {
  const Samples bottom =
      Record("-F 499 --max-depth 2100 -- recursion 2000 200").samples.Under("at_the_bottom");

  EXPECT_GT(bottom.Complete().cpu(), 0.99 * bottom.cpu()) << bottom;
}

}  // namespace
}  // namespace everflame::test
