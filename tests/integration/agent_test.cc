// The agent, with the real Prometheus and the real pprof as its clients.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "tests/integration/support/jvms.h"

namespace everflame::test {
namespace {

class Agent : public ScratchTest {
 protected:
  // `launcher` is a command that starts the workloads and then becomes its arguments.
  void Start(const std::string& launcher) {
    agent_ = std::make_unique<Job>(kInNewPidNamespace + launcher +
                                   " everflame agent -F 99 --window 1s --listen 127.0.0.1:0");
    address_ = agent_->Await(R"(listening on http://(127\.0\.0\.1:\d+)\D)");
    ASSERT_TRUE(Eventually([&] { return Shell(Get("/readyz")).status == 0; }));
  }

  static std::string Beside(const std::string& workload) {
    return "bash -c '" + workload +
           " >log & until grep -qs ready log; do sleep 0.05; done; exec \"$@\"' bash";
  }

  std::string Get(const std::string& route) const {
    return "curl -sSf --noproxy '*' 'http://" + address_ + route + "'";
  }

  // The command with which pprof fetches a route and saves what it understood as ROUTE.pb.gz.
  std::string Pull(const std::string& route, int seconds) const {
    return "PPROF_TMPDIR=. pprof -symbolize=none -proto -output " + route + ".pb.gz -seconds " +
           std::to_string(seconds) + " http://" + address_ + "/debug/pprof/" + route;
  }

  // A metric's value for one service, if it is exported.
  std::optional<double> Metric(const std::string& name, const std::string& service) const {
    const std::string values = Shell(Get("/metrics") + " | grep '^" + name + "{.*service_name=\"" +
                                     service + "\"' | awk '{ print $NF }'")
                                   .out;
    return values.empty() ? std::nullopt : std::optional(std::stod(values));
  }

  std::unique_ptr<Job> agent_;
  std::string address_;
};

TEST_F(Agent, ServesPprofProfilesThatNameRedisACompilerAndAJvm) {
  Start("busy-host");

  Job cpu(Pull("profile", 4));
  Job offcpu(Pull("offcpu", 4));
  Job wall(Pull("wall", 4));

  for (Job* pull : {&cpu, &offcpu, &wall}) {
    const Outcome outcome = pull->Finish();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }
  for (const auto& [route, type] : {std::pair<std::string, std::string>{"profile", "cpu"},
                                    {"offcpu", "offcpu"},
                                    {"wall", "wall"}}) {
    const std::string top =
        Output("pprof -symbolize=none -top -nodefraction=0 " + route + ".pb.gz");
    for (const std::string& expected :
         Names{"Type: " + type, "aeMain", "toplev::main", "Recursion.descend"}) {
      EXPECT_NE(top.find(expected), std::string::npos) << route << " lacks " << expected;
    }
  }
}

TEST_F(Agent, IsScrapedByPrometheus) {
  Start(Beside("processes endless-children"));
  std::ofstream("prometheus.yml") << "{global: {scrape_interval: 1s}, scrape_configs: [{job_name: "
                                  << "agent, static_configs: [{targets: ['" << address_
                                  << "']}]}]}";
  const Job prometheus(
      "prometheus --config.file=prometheus.yml --storage.tsdb.path=tsdb "
      "--web.listen-address=127.0.0.1:0");
  const std::string server = prometheus.Await(R"(Listening on.*address=(127\.0\.0\.1:\d+)\D)");

  const auto has_result = [&](const std::string& query) {
    return Shell("promtool query instant http://" + server + " '" + query + "' | grep '=>'")
               .status == 0;
  };
  for (const std::string query : {
           "up == 1",
           R"(everflame_cpu_seconds_total{activity="app"} > 0)",
           R"(everflame_thread_state_seconds_total{state="running"} > 0)",
           R"(everflame_syscall_seconds_total{syscall="wait4"} > 0)",
           R"(everflame_function_cpu_seconds_total{function="spin_a"} > 0)",
           "rate(everflame_samples_total[1m]) > 0",
           "process_cpu_seconds_total > 0",
           "process_resident_memory_bytes > 0",
       }) {
    ASSERT_TRUE(Eventually([&] { return has_result(query); })) << query << "\n"
                                                               << Output(Get("/metrics"));
  }
}

TEST_F(Agent, KeepsItsMetricsValidWhateverAProcessIsCalled) {
  Start(Beside("processes odd-process-name"));

  EXPECT_TRUE(Eventually([&] {
    return Shell(Get("/metrics") + " >metrics && grep -aF 'service_name=\"odd' metrics").status ==
           0;
  }));
  Output("promtool check metrics <metrics");
}

TEST_F(Agent, ExportsPausesAndAllocationAsTheJvmCountsThem) {
  Start(Beside(Java(17) + "-XX:-UsePerfData Spin 0 never >/dev/null & " + Java(17) +
               "-XX:+PerfDisableSharedMem -XX:+UseG1GC -Xms256m -Xmx256m "
               "Heap retain await collect allocate stay"));
  const auto heap = [&](const std::string& name) {
    return Metric("everflame_jvm_" + name, "Heap").value_or(0);
  };
  ASSERT_TRUE(Eventually([&] { return heap("heap_used_bytes") > 0; })) << Output(Get("/metrics"));
  Output(Get("/debug/pprof/profile?seconds=2") + " >/dev/null");  // Lets the start-up be counted.
  const double paused_before = heap("gc_pause_seconds_sum");
  const double allocated_before = heap("allocated_bytes_total");

  const Outcome jvm = Shell("touch go; until grep -q done log; do sleep 0.1; done; cat log");
  Output(Get("/debug/pprof/profile?seconds=2") + " >/dev/null");

  const double paused = jvm.Truth("collect_gc_seconds") + jvm.Truth("allocate_gc_seconds");
  const double allocated = jvm.Truth("allocate_bytes");
  EXPECT_NEAR(heap("gc_pause_seconds_sum") - paused_before, paused, 0.15 * paused);
  EXPECT_NEAR(heap("allocated_bytes_total") - allocated_before, allocated, 0.1 * allocated);
  EXPECT_GT(heap("safepoint_seconds_total"), 0.85 * paused);
  EXPECT_THAT(heap("heap_used_bytes"), testing::AllOf(testing::Gt(16e6), testing::Lt(256 << 20)));
  EXPECT_NE(Metric("everflame_jvm_heap_used_bytes", "Spin"), 0.0);  // Unknown is not zero.
  Output(Get("/metrics") + " | promtool check metrics");
}

TEST_F(Agent, ShowsADeadlockInEveryWindow) {
  Start(Beside("waits endless-deadlock"));

  for (int window = 0; window < 3; ++window) {
    const Recording pulled =
        RecordWith(Get("/debug/pprof/offcpu?seconds=1") + " -o recorded.pb.gz");

    const Samples stuck = pulled.samples.Under("lock_both").With("state", "lock").Complete();
    EXPECT_GT(pulled.samples.duration(), 0.5);
    EXPECT_TRUE(pulled.Near(stuck.offcpu(), 2 * pulled.samples.duration(), 0.05)) << window;
  }
}

TEST_F(Agent, AnswersProbesRefusesBadRequestsAndStopsOnSigterm) {
  Start("");

  Output(Get("/healthz"));
  for (const std::string query : {"seconds=soon", "seconds=-1", "seconds=1&selector=%7Bbroken"}) {
    EXPECT_THAT(Shell(Get("/debug/pprof/profile?" + query)).err, testing::HasSubstr("400"))
        << query;
  }
  agent_->SignalGroup(SIGTERM);
  const Outcome outcome = agent_->Finish();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

}  // namespace
}  // namespace everflame::test
