// Time goes to the right process and thread, however they come and go.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class Processes : public ScratchTest {};

// Each twin has its own time, under its own function and process name only.
void ExpectTwinsApart(const Recording& run, double tolerance) {
  for (const std::string side : {"a", "b"}) {
    const Samples spinning = run.samples.Under("spin_" + side);
    EXPECT_TRUE(run.Near(spinning.Complete().cpu(), run.Truth("spin_" + side), tolerance));
    EXPECT_EQ(spinning.Values("process"), Names{"twin_" + side});
    EXPECT_EQ(spinning.Values("thread"), Names{"twin_" + side});
  }
}

TEST_F(Processes, ThatExecKeepNoSymbolOfTheEarlierProgram) {
  const std::string address_of = " | awk '/ spin_/ { print $1 }'";
  ASSERT_EQ(Output("nm " EVERFLAME_WORKLOADS "/twin_a" + address_of),
            Output("nm " EVERFLAME_WORKLOADS "/twin_b" + address_of));

  const Recording run = Record("-F 999 -- twin_a 2 twin_b 2");

  ExpectTwinsApart(run, 0.05);
  EXPECT_EQ(run.samples.Values("pid").size(), 1U);
}

TEST_F(Processes, ThatLiveForMillisecondsCount) {
  const Recording run = Record("-F 999 -- processes short-lived");

  ExpectTwinsApart(run, 0.1);
  EXPECT_GT(run.samples.Matching("^spin_[ab]$").Values("pid").size(), 240U);  // Of 270.
}

TEST_F(Processes, InheritNothingFromEarlierOwnersOfTheirNumber) {
  const Recording run = RecordWith(
      kInNewPidNamespace + "everflame record -o recorded.pb.gz -F 999 -- processes reused-id");

  ExpectTwinsApart(run, 0.15);
  const Names id = {std::to_string(std::lround(run.Truth("id")))};
  EXPECT_EQ(run.samples.Matching("^(first_owner|spin_a|spin_b)$").Values("tid"), id);
  EXPECT_EQ(run.samples.Matching("^spin_[ab]$").Values("pid"), id);
  EXPECT_EQ(run.samples.Under("first_owner").Values("process"), Names{"processes"});
}

TEST_F(Processes, LiveOnAfterTheirMainThread) {
  const Recording run = Record("-F 999 -- processes main-leaves-first");

  const Samples late = run.samples.Under("outlives_main").Complete();
  EXPECT_TRUE(run.Near(late.cpu(), run.Truth("outlives_main"), 0.1));
}

TEST_F(Processes, WithAwkwardThreadNamesGiveValidFiles) {
  const Recording run = Record("-F 999 -- processes odd-names");

  const Samples odd = run.samples.Under("oddly_named");
  EXPECT_TRUE(run.Near(odd.cpu(), run.Truth("oddly_named"), 0.1));
  EXPECT_THAT(odd.Values("thread"),
              testing::IsSupersetOf({"a\"quote\\", "byte-\uFFFD", "</script>;x 1"}));
  EXPECT_THAT(Output("pprof -symbolize=none -tags recorded.pb.gz"),
              testing::HasSubstr("cut-inside-"));
  Output(
      "for format in html folded speedscope.json; do"
      "  everflame convert recorded.pb.gz --by thread -o out.$format &&"
      "  iconv -f UTF-8 -t UTF-8 out.$format >/dev/null || exit; "
      "done");
  Output("python3 -m json.tool out.speedscope.json >/dev/null");
  EXPECT_EQ(Shell("grep -vE '^.+ [0-9]+$' out.folded").out, "");
  EXPECT_EQ(Shell("grep -cF '</script>;x' out.html").out, "0\n");
}

TEST_F(Processes, TwoPidNamespacesDeepAreNumberedAsTheProfilerSeesThem) {
  // The inner twin is PID 1 to itself. Without --mount-proc, its /proc is still the profiler's.
  const Recording run = RecordWith(
      kInNewPidNamespace +
      "everflame record -o recorded.pb.gz -F 999 -- unshare --pid --fork "
      R"(bash -c 'read -r pid _ </proc/self/stat; echo "outer $pid"; exec twin_a 0.5 twin_b 0.5')");

  ExpectTwinsApart(run, 0.1);
  EXPECT_EQ(run.samples.Under("spin_a").Values("pid"),
            Names{std::to_string(std::lround(run.Truth("outer")))});
}

TEST_F(Processes, WithMoreThreadsThanTheProfilerHasDescriptorsAreRecorded) {
  const Recording run =
      RecordWith("ulimit -n 1024 && everflame record -o recorded.pb.gz -- processes many-threads");

  const Samples asleep = run.samples.Under("one_of_many").With("state", "sleep");
  EXPECT_EQ(asleep.Values("tid").size(), 2000U);
  EXPECT_TRUE(run.Near(asleep.offcpu(), 2000, 0.05));
}

TEST_F(Processes, AreNotStartedIfTheProfilerHasTooFewDescriptors) {
  const Outcome run = Shell("ulimit -n 48 && everflame record -- touch ran");

  EXPECT_THAT(run.err, testing::HasSubstr("raise 'ulimit -n'"));
  EXPECT_FALSE(std::filesystem::exists("ran"));
}

}  // namespace
}  // namespace everflame::test
