// `diff` on real recordings, on Go's own profiles, and over an agent's history.
#include <gmock/gmock.h>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class DiffCommand : public ScratchTest {};

TEST_F(DiffCommand, STATISTICAL_NamesAFunctionMadeTwiceAsSlowAndNoneAsFaster) {
  // Side by side, so that both runs meet the same machine.
  Job before("everflame record -F 999 -o before.pb.gz -- pipeline 1500");
  Output("everflame record -F 999 -o after.pb.gz -- pipeline 1500 2");
  ASSERT_EQ(before.Finish().status, 0);

  const Outcome diff =
      Shell("everflame diff before.pb.gz after.pb.gz --fail-above 5 -o diff.html -o pair.pb.gz");

  EXPECT_EQ(diff.status, 3) << diff.err;
  EXPECT_THAT(diff.out, ContainsRegex("BEGINS\n +\\+[^\n]* checksum\n +from respond < main"));
  EXPECT_THAT(diff.out, Not(ContainsRegex("\n +-")));
  EXPECT_THAT(Output("cat diff.html"), HasSubstr(R"("function":"checksum")"));
  EXPECT_THAT(Output("pprof -top -sample_index=before pair.pb.gz"), HasSubstr("checksum"));
  EXPECT_THAT(Output("everflame diff after.pb.gz before.pb.gz --json"),
              ContainsRegex(R"("function":"checksum"[^}]*"change":-)"));
}

TEST_F(DiffCommand, STATISTICAL_ReadsGosOwnCpuAndHeapProfiles) {
  Job before("go_self_profile before 1");
  Output("go_self_profile after 4");
  ASSERT_EQ(before.Finish().status, 0);

  EXPECT_THAT(Output("everflame diff before.cpu after.cpu"),
              ContainsRegex("BEGINS\n +\\+[^\n]* main.encode"));
  EXPECT_THAT(Output("everflame diff before.heap after.heap"),
              ContainsRegex("inuse_space.*BEGINS\n +\\+[^\n]* main.fillCache\n"));
  const Outcome refused = Shell("everflame diff before.heap after.heap --per-second");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("does not say how long"));
}

TEST_F(DiffCommand, TellsWrongUsageFromFailure) {
  Output("echo 'main;a 100' > a; echo 'not a profile' > bad");

  EXPECT_EQ(Output("everflame diff a - --fail-above 5% -o - < a"), "main;a 100 100\n");
  EXPECT_EQ(Shell("everflame diff a bad").status, 1);
  EXPECT_EQ(Shell("everflame diff a missing").status, 1);
  const Outcome nothing = Shell(R"(everflame diff a a --fail-above 5 --selector '{pod="typo"}')");
  EXPECT_EQ(nothing.status, 1);
  EXPECT_THAT(nothing.err, HasSubstr("matches no sample"));
  EXPECT_EQ(Shell("echo 'main;a 0' | everflame diff a - --fail-above 5").status, 1);
  EXPECT_THAT(Output(R"(printf 'a\xc2\x9b\xc2\xb5< 900\n' | everflame diff a - --json)"),
              HasSubstr(R"("a\u009bµ\u003c")"));
  for (const std::string wrong : {"", "a --fail-above -1", "a --fail-above nan", "a --type wall",
                                  "a -o a.speedscope.json", "a -o - --json"}) {
    EXPECT_EQ(Shell("everflame diff a " + wrong).status, 2) << wrong;
  }
}

TEST_F(DiffCommand, ComparesTwoSelectionsOfAnAgentsHistory) {
  const Job agent(kInNewPidNamespace + "bash -c 'sleep 300 & " + UntilItRuns("sleep") +
                  "a=$!; tail -f /dev/null & " + UntilItRuns("tail") +
                  "exec everflame agent -p $a,$! --window 200ms --listen 127.0.0.1:0'");
  const std::string curl = "curl -sSg --noproxy '*' 'http://" +
                           agent.Await(R"(listening on http://(127\.0\.0\.1:\d+)\D)") +
                           "/api/v1/diff?type=wall&by=process&before_from=now-1h&";
  const std::string both = curl + R"(before_selector={process="sleep"}&selector={process="tail"})";

  EXPECT_TRUE(Eventually(
      [&] { return Output(both + "&format=text'").find(" gone ") != std::string::npos; }));
  EXPECT_THAT(Output(both + "&per_second=true'"), HasSubstr(R"("per_second":true)"));
  EXPECT_THAT(Output(both + "&format=web'"), ContainsRegex(R"(^\{"diff":\{.*,"profile":\{)"));
  EXPECT_THAT(Output(both + "&format=html'"), HasSubstr("<html"));
  EXPECT_THAT(Output(curl + "before_to=now-59m'"), HasSubstr("nothing was recorded"));
  EXPECT_THAT(Output(curl + "before_to=soon'"), HasSubstr("before_"));
  EXPECT_THAT(Output(curl + "befor_to=now'"), HasSubstr("there is no parameter"));
}

}  // namespace
}  // namespace everflame::test
