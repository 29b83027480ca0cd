// What findings and diffs are made from, on real programs.
#include <gmock/gmock.h>

#include "tests/integration/support/jvms.h"
#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Judging : public ScratchTest {
 protected:
  static std::string Till(const std::string& mode) {
    return JdkTool(21, "java") + "-cp " EVERFLAME_WORKLOADS "/judging io.shop.Till " + mode;
  }

  static auto BlamesTheContendedLock() {
    return AllOf(HasSubstr("for a lock in io.shop.Till.pay, while"), Not(HasSubstr("deadlock,")));
  }
};

TEST_F(Judging, OfALockNamesTheProgramsMethodWhateverTheSelector) {
  const Recording run = Record("--selector '{state=\"lock\"}' -o locks.html -- " + Till("lock"));
  EXPECT_THAT(run.err, HasSubstr(". lock in java"));
  EXPECT_THAT(Output("cat locks.html"), BlamesTheContendedLock());
  EXPECT_THAT(Output("everflame report recorded.pb.gz"),
              AllOf(HasSubstr("holds only the samples"), Not(HasSubstr("No findings."))));

  Record("-- " + Till("lock"));
  for (const std::string selector : {R"({state="lock"})", R"({thread="clerk-*"})"}) {
    const std::string input = " recorded.pb.gz --selector '" + selector + "'";
    EXPECT_THAT(Output("everflame report --json" + input), BlamesTheContendedLock());
    EXPECT_THAT(Output("everflame convert -o page.html" + input + " && cat page.html"),
                BlamesTheContendedLock());
  }
  EXPECT_THAT(Output(R"(everflame report recorded.pb.gz --selector '{state="running"}')"),
              Not(HasSubstr("of a core")));
}

TEST_F(Judging, ByAnAgentIsOfWholeThreadsInHistoryCapturesAndPages) {
  Job agent(kInNewPidNamespace + "bash -c '" + Till("lock 60") +
            " & exec everflame agent -p $! --window 500ms --listen 127.0.0.1:0'");
  const std::string curl = "curl -sSg --noproxy '*' http://" +
                           agent.Await(R"(listening on http://(127\.0\.0\.1:\d+)\D)") + "/api/v1/";
  const std::string capture =
      "captures/" +
      Output(curl + "captures -H 'Content-Type: application/json' -d " +
             R"('{"duration": "3s", "selector": "idle!=\"true\""}')" + " | jq -j .id") +
      "/";
  const auto ask = [&](const std::string& route) {
    return Output(curl + "'" + route + R"(selector={state="lock"}')");
  };
  ASSERT_TRUE(Eventually([&] { return ask(capture + "report?").starts_with(R"({"start)"); }));

  EXPECT_THAT(Output(curl + "'" + capture + "profile?format=folded&type=offcpu&by=idle'"),
              AllOf(HasSubstr("false;"), Not(HasSubstr("true;"))))
      << "the capture's own selector still applies";
  for (const std::string& source : {std::string(), capture}) {
    EXPECT_THAT(ask(source + "report?"), BlamesTheContendedLock());
    EXPECT_THAT(ask(source + "profile?format=html&"), BlamesTheContendedLock());
    const std::string route = source + R"(profile?selector={state="lock"}' -o locks.pb.gz)";
    Output((curl + "'").append(route));
    EXPECT_THAT(Output("everflame report locks.pb.gz"), HasSubstr("holds only the samples"));
  }
}

TEST_F(Judging, OfATaskThatWaitsForAnotherProcessSaysSo) {
  Record("-- " + Till("worker"));

  EXPECT_THAT(Output("everflame report --json recorded.pb.gz | jq -r '.findings[].summary'"),
              HasSubstr("io.shop.Till.awaitWorker"));
  EXPECT_THAT(Output("everflame report --json recorded.pb.gz | jq -c .trust"),
              AllOf(HasSubstr(R"("judged":false)"), HasSubstr("other_process")));
}

TEST_F(Judging, LabelsEveryWaitAsIdleOrNot) {
  const Samples all = Record("-- " + Till("waits")).samples;

  EXPECT_THAT(Output("pprof -tags -sample_index=offcpu recorded.pb.gz"), HasSubstr(" idle: "))
      << "the file itself has the label, for other readers";
  const Samples sleeps = all.Under("io.shop.Till.backOff").With("state", "sleep");
  EXPECT_GT(sleeps.With("thread", "ticker").With("idle", "true").offcpu(), 1) << sleeps;
  EXPECT_GT(sleeps.With("thread", "pool-1-thread-1").With("idle", "false").offcpu(), 1) << sleeps;
  EXPECT_GT(all.With("thread", "printer").With("state", "pipe").With("idle", "false").offcpu(), 1);
  EXPECT_NEAR(all.With("idle", "true").offcpu() + all.With("idle", "false").offcpu(), all.offcpu(),
              1e-6);
}

TEST_F(Judging, MarksTheProfilersOwnFrames) {
  Record("-F 9999 -d 1s -- sh -c 'timeout 1 dd if=/dev/zero bs=1 | dd of=/dev/null bs=1'");

  const std::string stacks = Output("everflame convert recorded.pb.gz --type cpu -o -");
  EXPECT_THAT(stacks, Not(testing::ContainsRegex("bpf_prog_[0-9a-f]+_on_")));
  EXPECT_THAT(stacks, HasSubstr("[everflame overhead] "));
}

TEST_F(Judging, STATISTICAL_OfACopyGivesOneRowForTheFunctionThatMakesIt) {
  // Side by side, so that both runs meet the same machine.
  Job before("everflame record -F 999 -o before.pb.gz -- copied_orders");
  Output("everflame record -F 999 -o after.pb.gz -- copied_orders copy");
  ASSERT_EQ(before.Finish().status, 0);

  EXPECT_EQ(
      Shell("everflame diff before.pb.gz after.pb.gz --fail-above 5 --json >diff.json").status, 3);
  EXPECT_EQ(Output("jq -r '.changes[].function, .gate.function' diff.json | sed 's/.*:://'"),
            "SumOrders\nSumOrders\n");
}

}  // namespace
}  // namespace everflame::test
