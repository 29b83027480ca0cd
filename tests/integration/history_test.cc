// The real agent's history: its routes, across kills, and on a disk that fills.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <random>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class AgentHistory : public ScratchTest {
 protected:
  // Profiles one sleeping process, whose wall time is therefore the length of the history.
  void StartAgent(const std::string& options, const std::string& first = "true") {
    agent_ = std::make_unique<Job>(
        kInNewPidNamespace + "bash -c '" + first + "; sleep 300 & " + UntilItRuns("sleep") +
        "exec everflame agent -p $! --window 200ms " + "--listen 127.0.0.1:0 " + options + "'");
    address_ = agent_->Await(R"(listening on http://(127\.0\.0\.1:\d+)\D)");
  }

  std::string Fetch(const std::string& route, const std::string& options = "-f") const {
    return Output("curl -sSg --noproxy '*' " + options + " 'http://" + address_ + route + "'");
  }

  double HistoryMetric(const std::string& name) const {
    const std::string page = Fetch("/metrics");
    const std::string start = "\neverflame_history_" + name + " ";
    return std::stod(page.substr(page.find(start) + start.size()));
  }

  double Stored() const { return HistoryMetric(R"(windows_total{outcome="stored"})"); }

  void AwaitWindows(int more) const {
    const double wanted = Stored() + more;
    ASSERT_TRUE(Eventually([&] { return Stored() >= wanted; }));
  }

  double WallSeconds(const std::string& range = "") const {
    Fetch("/api/v1/profile?" + range, "-f -o past.pb.gz");
    return Samples::Load("past.pb.gz").wall();
  }

  void KillAgent() {
    agent_->SignalGroup(SIGKILL);
    agent_->Finish();
  }

  std::unique_ptr<Job> agent_;
  std::string address_;
};

TEST_F(AgentHistory, AnswersEveryRouteWithoutADirectory) {
  using testing::HasSubstr;
  StartAgent("");
  AwaitWindows(3);

  EXPECT_THAT(Fetch("/api/v1/profile?type=wall&by=process,state&format=folded&from=now-1h"),
              HasSubstr("sleep;sleep;"));
  EXPECT_EQ(Fetch(R"(/api/v1/profile?type=wall&format=folded&selector={process="x"})"), "");
  EXPECT_THAT(Fetch("/api/v1/profile?format=html", "-fi"), HasSubstr("X-Everflame-From: 20"));
  EXPECT_THAT(Fetch("/api/v1/targets"), HasSubstr(R"("process":"sleep")"));
  EXPECT_THAT(Fetch("/api/v1/threads"), testing::ContainsRegex(R"("sleep":[0-9])"));
  EXPECT_THAT(Fetch("/api/v1/timeline?labels=process"), HasSubstr(R"({"process":"sleep"})"));
  for (const std::string bad : {"profile?type=heap", "profile?from=then", "profile?form=now-1m",
                                "threads?selector={", "timeline?step=1ms"}) {
    EXPECT_THAT(Fetch("/api/v1/" + bad, "-w %{http_code}"),
                testing::MatchesRegex(R"(\{"error":.*400)"));
  }
}

TEST_F(AgentHistory, SurvivesKillsInFilesThatPprofOpens) {
  std::mt19937 random(4);
  double seconds = 0;
  for (int kills = 0; kills < 3; ++kills) {
    StartAgent("--data-dir data");
    EXPECT_GE(WallSeconds(), seconds - 1e-6);
    AwaitWindows(2);
    seconds = WallSeconds();
    AwaitWindows(1);  // The one before it is then on disk.
    usleep(random() % 200'000);
    KillAgent();
  }
  EXPECT_GT(seconds, 0.6);
  EXPECT_THAT(Output("pprof -symbolize=none -sample_index=wall -top data/*.pb.gz"),
              testing::HasSubstr("nanosleep"));
}

TEST_F(AgentHistory, GoesOnWhileTheDiskIsFullAndThenCatchesUp) {
  StartAgent("--data-dir data", "mkdir data; mount -t tmpfs -o size=4m tmpfs data");
  const std::string filler = "/proc/" + std::to_string(agent_->pid()) + "/cwd/data/filler";
  AwaitWindows(2);
  EXPECT_THAT(Shell("head -c 5M /dev/zero >" + filler).err, testing::HasSubstr("No space"));
  const double before = WallSeconds();

  AwaitWindows(4);
  EXPECT_GT(HistoryMetric("write_errors_total"), 0);
  EXPECT_GT(HistoryMetric("memory_bytes"), 0);
  EXPECT_GT(WallSeconds(), before + 0.3);

  Output("rm " + filler);
  EXPECT_TRUE(Eventually([&] { return HistoryMetric("memory_bytes") == 0; }));
  EXPECT_GE(std::stod(Output("ls $(dirname " + filler + ")/*.pb.gz | wc -l")), 6);
  EXPECT_EQ(HistoryMetric("damaged_files_total"), 0);
}

TEST_F(AgentHistory, SaysWhatAFullDiskCostsItWhenItStops) {
  StartAgent("--data-dir data", "mkdir data; mount -t tmpfs -o size=1m tmpfs data");
  Shell("head -c 2M /dev/zero >/proc/" + std::to_string(agent_->pid()) + "/cwd/data/filler");
  AwaitWindows(3);

  agent_->SignalGroup(SIGTERM);
  const Outcome outcome = agent_->Finish();

  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              testing::ContainsRegex("lost [0-9]+ windows of history from .*No space"));
}

TEST_F(AgentHistory, MakesItsDirectoryAgainAndCountsWhatWasInIt) {
  StartAgent("--data-dir data");
  AwaitWindows(3);
  agent_->SignalGroup(SIGSTOP);  // Or it might look after the move and before the removal.
  Output("mv data old && rm -r old");
  agent_->SignalGroup(SIGCONT);
  AwaitWindows(3);

  EXPECT_GE(HistoryMetric("lost_windows_total"), 2);
  const double seconds = WallSeconds();
  AwaitWindows(1);
  KillAgent();
  StartAgent("--data-dir data");
  EXPECT_GE(WallSeconds(), seconds);
  EXPECT_GT(seconds, 0.2);
}

TEST_F(AgentHistory, ShowsARestartAsAGapAndNotAsLessWork) {
  for (int start = 0; start < 2; ++start) {
    if (start > 0) KillAgent();
    if (start > 0) usleep(1'500'000);
    StartAgent("--data-dir data");
    AwaitWindows(6);
  }

  const auto timeline = nlohmann::json::parse(
      Fetch("/api/v1/timeline?from=now-1m&step=500ms&labels=none&per_second=true"));

  const nlohmann::json& points = timeline["series"][0]["points"];
  const size_t wall = 1 + (std::ranges::find(timeline["types"], "wall",
                                             [](const auto& type) { return type["name"]; }) -
                           timeline["types"].begin());
  ASSERT_EQ(points.size(), timeline["recorded"].size());
  const int64_t spanned =
      (points.back()[0].get<int64_t>() - points[0][0].get<int64_t>()) / 500'000'000 + 1;
  EXPECT_GE(spanned - std::ssize(points), 2);
  // One thread is always somewhere.
  for (const nlohmann::json& point : points) EXPECT_NEAR(point[wall], 1e9, 1e8) << timeline;
}

// In a checkout of its own, whose build is done, and a network of its own for the default port.
TEST_F(AgentHistory, IsOnDiskWhenTheReadmesScriptStartsTheAgent) {
  Output("mkdir scripts build && cp " EVERFLAME_RUN_SCRIPT
         " scripts && "
         "ln -s /bin/true scripts/build && ln -s $(which everflame) build");
  Job agent(kInNewPidNamespace + "--net bash -c 'ip link set lo up; exec scripts/run'");
  agent.Await("(listening)");
  agent.SignalGroup(SIGTERM);
  agent.Finish();

  EXPECT_THAT(Output("ls build/history"), testing::HasSubstr(".pb.gz"));
}

}  // namespace
}  // namespace everflame::test
