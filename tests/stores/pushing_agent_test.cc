// The real agent, pushing a real workload to the stand-ins and to a real Prometheus.
#include <fmt/core.h>

#include <csignal>

#include "tests/stores/stand_in.h"
#include "userspace/base/clock.h"

namespace everflame::test {
namespace {

class PushingAgent : public ScratchTest {
 protected:
  // Beside the agent, `sleep` waits throughout and twin_a is ready to spin.
  void Start(const std::string& options) {
    Output("rm -f go; mkfifo go");
    agent_.emplace(kInNewPidNamespace +
                   "bash -c 'sleep 600 & (read <go; twin_a 2 >truth) & exec \"$@\"' bash "
                   "everflame agent -F 499 --window 1s --listen 127.0.0.1:0 --node-name host "
                   "--exclude '{process=\"everflame\"}' " +
                   options);
    address_ = agent_->Await(R"(listening on http://(127\.0\.0\.1:\d+)\D)");
  }

  static std::string ToAll(const std::string& url) {
    return " --pyroscope " + url + " --parca " + url + " --otlp " + url;
  }

  static Recording Spin() {
    return {Shell("echo >go; until grep -qs spin_a truth; do read -t 0.05 <>go; done; cat truth")};
  }

  std::string Metrics() const { return "curl -sSf --noproxy '*' http://" + address_ + "/metrics"; }

  // The sum of the series that match.
  double Metric(const std::string& pattern) const {
    return std::stod(
        Output(Metrics() + " | awk '/" + pattern + "/ { sum += $NF } END { print sum + 0 }'"));
  }

  Outcome Stop() {
    agent_->SignalGroup(SIGTERM);
    Outcome outcome = agent_->Finish();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  std::optional<Job> agent_;
  std::string address_;
};

TEST_F(PushingAgent, DeliversEverySecondOnceAcrossAnOutage) {
  const StandIn stand_in("200 503 '429 wait' hang 200");
  Start("--push-timeout 3s" + ToAll("http://me:hunter2@" + stand_in.url().substr(7)));
  const Recording run = Spin();
  for (const std::string& store : kProfileStores) {
    ASSERT_TRUE(Eventually([&] { return stand_in.Responses(store).size() > 4; })) << store;
  }
  ASSERT_TRUE(Eventually([&] { return Metric("^everflame_export_queue_bytes") == 0; }));
  const int64_t stop_ns = UnixNs();
  EXPECT_THAT(Stop().err, testing::AllOf(testing::HasSubstr("HTTP 503"),
                                         testing::Not(testing::HasSubstr("hunter2"))));

  for (const std::string& store : kProfileStores) {
    SCOPED_TRACE(store);
    EXPECT_TRUE(run.Near(stand_in.Total(store, "=twin_a,type=.*:cpu:nanoseconds;") / kSecond,
                         run.Truth("spin_a"), 0.05));
    auto windows =
        stand_in.StoredBy(store, "=sleep,(state=sleep,type=off_cpu|type=off_cpu.*state=sleep)");
    ASSERT_FALSE(windows.empty());
    // There, later windows do not wait for a series that was refused.
    if (store == "pyroscope") std::ranges::sort(windows, {}, &StandIn::Stored::start_ns);
    int64_t end_ns = windows.front().start_ns;
    for (const StandIn::Stored& window : windows) {
      EXPECT_LT(std::abs(window.start_ns - end_ns), 100 * kMillisecond);
      end_ns = window.start_ns + window.duration_ns;
    }
    EXPECT_GT(end_ns, stop_ns - 10 * kMillisecond);  // The window that SIGTERM cut short.
    const auto responses = stand_in.Responses(store);
    EXPECT_EQ(stand_in.DistinctResponses(store), (Names{"200", "429 wait", "503", "hang"}));
    if (store != "pyroscope") {  // It gets several requests at once, in no order.
      for (const int retry : {2, 3, 4}) EXPECT_EQ(responses[retry].ids, responses[1].ids);
    }
    for (const auto& failed : std::span(responses).subspan(1, 3)) {
      EXPECT_TRUE(std::ranges::any_of(responses, [&](const StandIn::Response& later) {
        return later.text == "200" && later.ids == failed.ids;
      }));
    }
  }
  StandIn::ExpectThatPprofOpensEverything();
}

TEST_F(PushingAgent, MakesNoSeriesOfWakersOrLocks) {
  const StandIn stand_in("");
  const Samples samples =
      RecordWithAgent("culprits holder_sleeps", "--window 1s" + ToAll(stand_in.url())).samples;

  ASSERT_GT(samples.With("lock", "cache_lock").Values("waker").size(), 2U);
  for (const std::string& store : kProfileStores) {
    EXPECT_GT(stand_in.Total(store, "state=lock"), 0) << store;
    for (const StandIn::Stored& stored : stand_in.StoredBy(store)) {
      ASSERT_THAT(stored.labels,
                  testing::Not(testing::ContainsRegex("wake|waiter|holder|lock=|culprit[^s]")));
    }
  }
}

TEST_F(PushingAgent, SendsAfterSigkillAndSigtermWhatWaitedOnDiskAndNothingTwice) {
  const StandIn stand_in("");
  Output("touch down");
  const std::string options = "--data-dir data" + ToAll(stand_in.url());
  Start(options);
  const Recording run = Spin();
  // Each store has been offered the window in which the work ended, and one after that.
  for (int windows = 0; windows < 3; ++windows) {
    const double stored = Metric("^everflame_history_windows_total");
    ASSERT_TRUE(Eventually([&] { return Metric("^everflame_history_windows_total") > stored; }));
  }
  // A request that is under way at that moment is given up.
  ASSERT_TRUE(Eventually([&] {
    agent_->SignalGroup(SIGSTOP);
    if (Shell("ls data/push-queue/*/sending").status != 0) return true;
    agent_->SignalGroup(SIGCONT);
    return false;
  }));
  agent_.reset();
  Start(options);
  EXPECT_THAT(Stop().err, testing::HasSubstr("wait on disk"));

  Output("rm down");
  for (int runs = 0; runs < 2; ++runs) {
    Start(options);
    EXPECT_TRUE(Eventually([&] { return Metric("^everflame_exports_total.*success") >= 3; }));
    EXPECT_TRUE(Eventually([&] { return Metric("^everflame_export_queue_bytes") == 0; }));
    Stop();
  }
  for (const std::string& store : kProfileStores) {
    EXPECT_TRUE(run.Near(stand_in.Total(store, "=twin_a,type=.*:cpu:nanoseconds;") / kSecond,
                         run.Truth("spin_a"), 0.05))
        << store;
  }
}

TEST_F(PushingAgent, CountsWhatALongOutageCostsAndGoesOnSampling) {
  const StandIn stand_in("503 hang 503 200");
  Start("--push-timeout 1s --push-queue-size 1KiB --parca " + stand_in.url());
  const Recording run = Spin();

  EXPECT_TRUE(Eventually([&] { return Metric("^everflame_exports_total.*success") > 0; }));
  EXPECT_GT(Metric("^everflame_exports_total.exporter=\"parca\",outcome=\"dropped\""), 0);
  EXPECT_GE(Metric("^everflame_exports_total.*retried"), 3);
  EXPECT_TRUE(Eventually([&] {
    return run.Near(Metric("^everflame_cpu_seconds_total.*twin_a"), run.Truth("spin_a"), 0.05);
  }));
  Stop();
}

TEST_F(PushingAgent, ShowsPrometheusTheCpuSecondsByScrapeAndByRemoteWrite) {
  std::ofstream("prometheus.yml") << "{global: {scrape_interval: 1s}, scrape_configs: [{job_name: "
                                     "scraped, file_sd_configs: [{files: [agent.yml]}]}]}";
  const Job prometheus(
      "prometheus --config.file=prometheus.yml --storage.tsdb.path=tsdb "
      "--web.enable-remote-write-receiver --web.listen-address=127.0.0.1:0");
  const std::string url =
      "http://" + prometheus.Await(R"(Listening on.*address=(127\.0\.0\.1:\d+)\D)");
  Start("--label env=test --remote-write " + url);
  Output("echo '[{targets: [\"" + address_ + "\"]}]' >new && mv new agent.yml");
  const Recording run = Spin();

  for (const std::string labels :
       {R"(job="scraped")", R"(job="everflame",instance="host",env="test")"}) {
    std::string response;
    EXPECT_TRUE(Eventually([&] {
      response =
          Shell(
              fmt::format(
                  R"(promtool query instant {} 'sum(everflame_cpu_seconds_total{{{},service_name="twin_a"}})')",
                  url, labels))
              .out;
      return response.starts_with("{} => ") &&
             run.Near(std::stod(response.substr(6)), run.Truth("spin_a"), 0.05);
    })) << labels
        << ": " << response;
  }
  EXPECT_EQ(Metric("^everflame_exports_total.*rejected"), 0);
  EXPECT_EQ(Output(Metrics() + " | promtool check metrics 2>&1"), "");
  Stop();
}

}  // namespace
}  // namespace everflame::test
