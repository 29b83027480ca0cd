// Selecting processes, and captures, through the agent's HTTP interface.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "tests/integration/support/jvms.h"

namespace everflame::test {
namespace {

using testing::HasSubstr;

const std::string kUntilReady = "until grep -q ready log; do sleep 0.05; done; ";

class Captures : public ScratchTest {
 protected:
  // `before` runs before the agent does, and `later` in the same shell once RunLater() is called.
  // The options may name that shell as $shell.
  void Start(const std::string& before, const std::string& options, const std::string& later) {
    // To stay alive, the shell reads a second pipe: the first may still have its writer.
    std::ofstream("launch") << "mkfifo trigger silent\n(\n"
                            << before << "\n: >prepared\nread -r <trigger\n"
                            << later << "\n: >finished\nread -r <silent) >log &\nshell=$!\n"
                            << "until [[ -e prepared ]]; do sleep 0.02; done\n"
                            << "exec everflame agent -F 99 --window 300ms --listen 127.0.0.1:0 "
                            << options;
    agent_ = std::make_unique<Job>(kInNewPidNamespace + "bash launch");
    address_ = agent_->Await(R"(listening on http://(127\.0\.0\.1:\d+)\D)");
  }

  // Returns what it printed, once that time is in the metrics.
  Outcome RunLater() const {
    const Outcome log =
        Shell("echo >trigger; until [[ -e finished ]]; do sleep 0.05; done; cat log");
    Output(Curl("/debug/pprof/profile?seconds=0.7") + " -f -o /dev/null");
    return log;
  }

  std::string Curl(const std::string& route) const {
    return "curl -sS --noproxy '*' 'http://" + address_ + route + "'";
  }
  std::string Post(const std::string& body) const {
    return Curl("/api/v1/captures") + " -H 'Content-Type: application/json' -d '" + body + "'";
  }
  static std::string Code(const std::string& request) {
    return Output(request + " -o body -w '%{http_code}'");
  }

  // The route of the new capture.
  std::string Capture(const std::string& body) const {
    EXPECT_EQ(Code(Post(body)), "202") << Output("cat body");
    return "/api/v1/captures/" + Output(R"(grep -oP '"id":"\K\w+' body | tr -d '\n')");
  }

  Samples Download(const std::string& capture) const {
    EXPECT_TRUE(Eventually(
        [&] { return Output(Curl(capture)).find(R"("status":"running")") == std::string::npos; }));
    Output(Curl(capture + "/profile") + " -f -o captured.pb.gz");
    return Samples::Load("captured.pb.gz");
  }

  Samples History() const {
    Output(Curl("/api/v1/profile") + " -f -o history.pb.gz");
    return Samples::Load("history.pb.gz");
  }

  // The sum of the series that match.
  double Metric(const std::string& pattern) const {
    return std::stod(Output(Curl("/metrics") + " | awk '/^everflame_" + pattern +
                            "/ { sum += $NF } END { print sum + 0 }'"));
  }
  double CpuOf(const std::string& service) const {
    return Metric("cpu_seconds_total.*service_name=\"" + service + "\"");
  }
  std::string Services() const {
    return Output(Curl("/metrics") +
                  R"( | sed -nE 's/.*service_name="([^"]*).*/\1/p' | sort -u | xargs)");
  }

  std::unique_ptr<Job> agent_;
  std::string address_;
};

TEST_F(Captures, AnExcludedProcessIsSkippedInTheKernel) {
  Start("twin_a 600 & " + UntilItRuns("twin_a"),
        R"(--include '{process=~"twin_.*"}' --exclude '{process="twin_a"}')", ":");

  RunLater();

  EXPECT_GE(Metric("excluded_processes"), 3);  // With the shell and the agent.
  EXPECT_EQ(Metric("excluded_stacks_total"), 0);
  EXPECT_EQ(Metric("samples_total"), 0);
  EXPECT_EQ(Services(), "\n");
}

TEST_F(Captures, AVerdictEndsWithItsProgram) {
  Start("", R"(--include '{process="twin_b",team="x"}' --label team=x)",
        "twin_a 0.4 twin_b 0.4 twin_a 0.4; processes reused-id;"
        "for i in {1..20}; do twin_b 0.02; twin_a 0.005; done");

  const double truth = RunLater().Truth("spin_b");

  EXPECT_NEAR(CpuOf("twin_b"), truth, 0.2 * truth);
  EXPECT_EQ(Services(), "twin_b\n");
  EXPECT_EQ(Metric("function_cpu_seconds_total.*spin_a"), 0);
  EXPECT_LT(Metric("excluded_stacks_total"), 80);  // Running twin_a makes 120 ticks.
}

TEST_F(Captures, AJvmIsJudgedByItsMainClass) {
  Start("", R"(--include '{runtime="jvm"}' --exclude '{service_name="Spin"}')",
        Java(17) + "Spin 0.3 never & " + kUntilReady + Java(17) +
            "Heap allocate stay & until grep -q done log; do sleep 0.05; done;"
            "grep -c uprobes /proc/$(pgrep -f 'Spin 0.[3]')/maps >probed");

  RunLater();

  EXPECT_EQ(Services(), "Heap\n");
  EXPECT_GT(CpuOf("Heap"), 0);
  EXPECT_EQ(Output("cat probed"), "0\n");
}

std::string SlowJvm(int jdk, int seconds) {
  return Java(jdk) + "-Djava.system.class.loader=SlowStart -Ddelay=" + std::to_string(seconds) +
         " SlowStart";
}

TEST_F(Captures, HoldAllOfAJvmThatRunsAlready) {
  // It must be older than a JVM that may still be starting.
  Start(Java(17) + "Spin 0 never & " + kUntilReady + "sleep 3",
        R"(--include '{service_name="Spin"}')", ":");

  const Samples samples =
      Download(Capture(R"({"selector": "{service_name=\"Spin\"}", "duration": "2s"})"));

  EXPECT_GT(samples.Under("Spin.main").wall(), 0.9 * 2) << samples;
  const Samples history = History();
  EXPECT_GT(history.Under("Spin.main").wall(), history.duration() - 0.2) << history;
}

TEST_F(Captures, HoldTheSleepingThreadsOfAJvmWhoseLauncherHasAnotherName) {
  Start("ln -s " + JdkTool(17, "java") + "shop", "",
        "./shop -cp " EVERFLAME_WORKLOADS "/java Spin 1");
  const std::string capture =
      Capture(R"({"selector": "{service_name=\"Spin\"}", "duration": "4s"})");
  RunLater();

  const Samples samples = Download(capture);

  const double main_seconds = samples.Under("Spin.main").wall();
  EXPECT_GT(main_seconds, 0.9) << samples;
  EXPECT_GT(samples.Under("JLI_Launch").wall(), 0.9 * main_seconds) << samples;
}

TEST_F(Captures, AJvmThatStartsSlowlyLosesNothing) {
  Start("", R"(--include '{service_name="SlowStart"}')", SlowJvm(17, 4));

  const double truth = RunLater().Truth("delay");

  const Samples history = History();
  EXPECT_NEAR(history.Under("SlowStart.<init>").wall(), truth, 0.05 * truth) << history;
  EXPECT_EQ(history.Values("service_name"), Names{"SlowStart"});
}

TEST_F(Captures, ARecordingNamesAllOfASlowStartUpAfterItsJvm) {
  // The first period ends after 10 s.
  const Recording run = Record("-F 9 -- " + SlowJvm(17, 10));

  EXPECT_EQ(run.samples.With("runtime", "jvm").Values("service_name"), Names{"SlowStart"});
}

TEST_F(Captures, SayThatTheyLeftOutJvmsThatWereStillStarting) {
  const std::vector<int> jdks = JdksFrom(8);
  const std::string count = std::to_string(jdks.size());
  std::string launch;
  for (const int jdk : jdks) launch += SlowJvm(jdk, 600) + " & ";
  Start(launch + "until (($(grep -c starting log) == " + count + ")); do sleep 0.05; done", "",
        ":");
  const std::string capture =
      Capture(R"({"selector": "{service_name=\"SlowStart\"}", "duration": "200ms"})");

  EXPECT_TRUE(Download(capture).empty());

  EXPECT_THAT(Output("zcat captured.pb.gz"), HasSubstr("(jvms_still_starting): " + count));
  EXPECT_THAT(Output(Curl(capture + "/report")), HasSubstr("it was still starting"));
}

TEST_F(Captures, AndPullsRefuseUnknownParameters) {
  Start("", "", ":");
  const std::string capture = Capture(R"({"duration": "100ms"})");
  Download(capture);

  for (const std::string& route : std::vector<std::string>{
           "/debug/pprof/profile?seconds=0.1&selecter=", "/debug/pprof/wall?seconds=0.1&from=now",
           "/debug/pprof/profile?seconds=0.1&debug=1", "/api/v1/captures?selector=x",
           "/api/v1/captures?local=yes", capture + "?format=text", capture + "/profile?selecter=x",
           capture + "/profile?from=now-1m", capture + "/report?by=thread"}) {
    EXPECT_EQ(Code(Curl(route)), "400") << route;
  }
  EXPECT_THAT(Output("cat body"), HasSubstr("this route takes: from to selector format"));
  EXPECT_EQ(Code(Post("{}") + " --url-query duration=1s"), "400");
  EXPECT_EQ(Code(Curl(capture + "?dry_run=true") + " -X DELETE"), "400");
  EXPECT_EQ(Code(Curl(capture + "/profile?type=cpu&by=pid&format=folded&selector=&local=true")),
            "200");
  EXPECT_EQ(Code(Curl("/debug/pprof/profile?seconds=0.1&debug=0&gc=1")), "200");
}

TEST_F(Captures, RunSideBySideWithinTheAgentsRules) {
  Start("twin_a 600 & " + UntilItRuns("twin_a") + "twin_b 600 & " + UntilItRuns("twin_b"),
        R"(--exclude '{process="twin_b"}')", ":");

  const std::string narrow = Capture(
      R"({"selector": "process=~\"twin.*\",state=\"running\"", "duration": 2, "frequency": 999})");
  const std::string shallow = Capture(R"({"duration": "1s", "max_depth": 1, "events": ["cpu"]})");

  const Samples twin = Download(narrow);
  EXPECT_EQ(twin.Values("process"), Names{"twin_a"});
  EXPECT_EQ(twin.Values("state"), Names{"running"});
  EXPECT_GT(twin.Under("spin_a").Complete().cpu(), 0.95 * twin.cpu());
  EXPECT_GT(std::stod(Output(Curl(narrow + "/profile?format=folded&type=samples&by=process") +
                             " | awk '/twin_a;/ { sum += $NF } END { print sum + 0 }'")),
            500 * twin.cpu());
  const Samples all = Download(shallow);
  EXPECT_TRUE(all.With("process", "twin_b").empty());
  EXPECT_GT(all.With("process", "twin_a").Incomplete().cpu(), 0);
  EXPECT_EQ(all.offcpu(), 0);
}

TEST_F(Captures, LeaveTheContinuousProfileRight) {
  Start("", "", "twin_a 1");
  Capture(R"({"duration": "5m", "frequency": 999})");
  Capture(R"({"duration": "5m", "frequency": 99, "events": "cpu"})");

  const double truth = RunLater().Truth("spin_a");

  EXPECT_NEAR(CpuOf("twin_a"), truth, 0.05 * truth);
}

TEST_F(Captures, StayWithinTheAgentsTargetAndSeeAllocations) {
  Start("", "-p $shell",
        Java(17) + "-Xmx128m -Darrays=2000000000 Heap await allocate & " + kUntilReady +
            "twin_a 600 & " + UntilItRuns("twin_a"));
  RunLater();

  const std::string capture = Capture(R"({"duration": "3s", "events": "cpu,alloc"})");
  Output("touch go");  // It goes on allocating, however late the capture's probes come.

  const Samples samples = Download(capture);
  EXPECT_GT(samples.With("process", "twin_a").cpu(), 0) << "a child that is older than the capture";
  EXPECT_THAT(samples.Values("process"), testing::IsSubsetOf({"twin_a", "java", "bash"}));
  EXPECT_GT(samples.With("service_name", "Heap").allocated(), 0) << samples;
}

TEST_F(Captures, AreListedCancelledRefusedAndStoppedOnSigterm) {
  Start("", "", ":");
  const std::string cancelled = Capture(R"({"duration": "5m", "frequency": 3000})");

  EXPECT_EQ(Code(Post(R"({"frequency": 3000})")), "429");
  EXPECT_EQ(Code(Post(R"({"seconds": 1})")), "400");
  EXPECT_THAT(Output("cat body"), HasSubstr(R"({"error":"unknown key 'seconds')"));
  EXPECT_THAT(Output(Curl("/api/v1/captures")), HasSubstr(R"("status":"running")"));
  EXPECT_EQ(Code(Curl(cancelled + "/profile")), "409");
  EXPECT_EQ(Code(Curl(cancelled) + " -X DELETE"), "204");
  EXPECT_EQ(Code(Curl(cancelled)), "404");

  Capture(R"({"duration": "5m", "frequency": 3000})");
  agent_->SignalGroup(SIGTERM);
  const Outcome outcome = agent_->Finish();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

}  // namespace
}  // namespace everflame::test
