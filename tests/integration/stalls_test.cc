// One long wait among many brief ones: in a recording, in its parts, and in the agent's history.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

using nlohmann::json;
using testing::Contains;
using testing::HasSubstr;

class Stalls : public ScratchTest {
 protected:
  // A busy machine adds stalls of its own, in the run queue.
  static std::vector<json> StallsIn(const std::string& report) {
    std::vector<json> stalls = json::parse(report).at("findings");
    std::erase_if(stalls, [](const json& finding) {
      return finding["kind"] != "stall" ||
             finding["selector"].get<std::string>().find("runqueue") != std::string::npos;
    });
    return stalls;
  }

  static void ExpectPlanted(const std::string& report, double unix_seconds,
                            const std::string& function, const std::string& thread,
                            const std::string& cause) {
    const std::vector<json> stalls = StallsIn(report);
    ASSERT_EQ(stalls.size(), 1) << report;
    const json& stall = stalls[0];
    EXPECT_EQ(stall["count"], 1);
    EXPECT_EQ(stall["function"], function);
    EXPECT_NEAR(stall["longest_seconds"], 0.3, 0.08);
    EXPECT_NEAR(stall["start_unix_seconds"], unix_seconds, 0.08);
    ASSERT_TRUE(stall.contains("holder")) << stall;
    EXPECT_EQ(stall["holder"]["thread"], thread);
    EXPECT_THAT(stall["holder"]["stack"], Contains(cause));
  }

  // Returns when the stall began.
  double RunUnderAgent(const std::string& scenario) {
    agent_ = std::make_unique<Job>(
        kInNewPidNamespace + "bash -c '(until test -e go; do sleep 0.1; done; stalls " + scenario +
        " 5 2.5; echo ended) & " + "exec everflame agent --window 1s --listen 127.0.0.1:0'");
    address_ = agent_->Await(R"(listening on (http://127\.0\.0\.1:\d+)\D)");
    Output("touch go");
    agent_->Await("(ended)");
    return std::stod(agent_->Await(R"(stall_unix_seconds (\S+)\n)"));
  }

  std::string Fetch(const std::string& route) const {
    return Output("curl -sSg --noproxy '*' '" + address_ + route + "'");
  }

  std::unique_ptr<Job> agent_;
  std::string address_;
};

TEST_F(Stalls, OnALockAreFoundCutOutAndTraced) {
  const double unix_seconds = Record("-- stalls lock 3 1.5").Truth("stall_unix_seconds");
  const std::string report = Output("everflame report recorded.pb.gz --json");

  ExpectPlanted(report, unix_seconds, "take_order", "reloader", "reload_prices");

  const double offset = unix_seconds - json::parse(report)["start_unix_seconds"].get<double>();
  Output("everflame convert recorded.pb.gz -o part.pb.gz -o part.trace.json --from " +
         std::to_string(offset + 0.1) + " --to " + std::to_string(offset + 0.25));
  const Samples part = Samples::Load("part.pb.gz");
  EXPECT_NEAR(part.With("state", "lock").offcpu(), 2 * 0.15, 1e-4);
  const json trace = json::parse(Output("cat part.trace.json"));
  std::vector<std::string> wakers;
  for (const json& event : trace.at("traceEvents")) {
    if (event["name"] == "lock" && event["dur"] > 149'990) wakers.push_back(event["args"]["waker"]);
  }
  // The first worker hands the lock on.
  EXPECT_THAT(wakers, testing::UnorderedElementsAre("reloader", testing::StartsWith("worker-")));
}

TEST_F(Stalls, AreNotWaitsThatAreAllLong) {
  Record("-- stalls steady 4 0");

  EXPECT_THAT(StallsIn(Output("everflame report recorded.pb.gz --json")), testing::IsEmpty());
}

TEST_F(Stalls, OnALockAreFoundInTheHistory) {
  const double unix_seconds = RunUnderAgent("lock");

  ExpectPlanted(Fetch("/api/v1/report"), unix_seconds, "take_order", "reloader", "reload_prices");
  const json marks = json::parse(Fetch(R"(/api/v1/timeline?selector={state="lock"})"))["stalls"];
  ASSERT_EQ(marks.size(), 1);
  EXPECT_NEAR(marks[0]["start_unix_seconds"], unix_seconds, 0.08);
  EXPECT_THAT(Fetch("/api/v1/profile?format=trace"), HasSubstr("does not say when"));
}

TEST_F(Stalls, OnASocketLeadToTheServerInTheHistory) {
  const double unix_seconds = RunUnderAgent("socket");

  for (const std::string selector : {"", R"({process="stalls"})"}) {
    ExpectPlanted(Fetch("/api/v1/report?selector=" + selector), unix_seconds, "ask_for_stock",
                  "stock", "rebuild_index");
  }
}

TEST_F(Stalls, AreCutOutOfACapture) {
  agent_ =
      std::make_unique<Job>(kInNewPidNamespace + "bash -c 'sleep 300 & " + UntilItRuns("sleep") +
                            "exec everflame agent -p $! --listen 127.0.0.1:0'");
  address_ = agent_->Await(R"(listening on (http://127\.0\.0\.1:\d+)\D)");
  const json started =
      json::parse(Output("curl -sS --noproxy '*' " + address_ + "/api/v1/captures" +
                         R"( -H 'Content-Type: application/json' -d '{"duration":1}')"));
  const std::string capture = "/api/v1/captures/" + started.at("id").get<std::string>();
  ASSERT_TRUE(Eventually([&] { return json::parse(Fetch(capture))["status"] == "done"; }));

  const json report = json::parse(Fetch(capture + "/report?from=250ms&to=750ms"));

  EXPECT_EQ(report["duration_seconds"], 0.5);
  EXPECT_NEAR(report["processes"].at(0)["idle_seconds"], 0.5, 1e-4);
  EXPECT_THAT(Fetch(capture + "/profile?format=trace&to=0.5"), HasSubstr(R"("name":"sleep")"));
  EXPECT_THAT(Fetch(capture + "/profile?from=1h"), HasSubstr("the recording lasts only"));
}

TEST_F(Stalls, CannotBeCutOutOfAFileWithoutMoments) {
  const Outcome outcome = Shell("echo 'main 3' >a.folded; everflame top a.folded --from 1s");

  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("a.folded: the profile does not say when"));
  EXPECT_EQ(Shell("everflame convert a.folded -o a.trace.json || test -e a.trace.json").status, 1);
}

}  // namespace
}  // namespace everflame::test
