// The real agent's history: its routes, across kills, and on a disk that fills.
#include <gmock/gmock.h>

#include <csignal>
#include <random>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class AgentHistory : public ScratchTest {
 protected:
  // Profiles one sleeping process, whose wall time is therefore the length of the history.
  void StartAgent(const std::string& options, const std::string& first = "true") {
    agent_ = std::make_unique<Job>(kInNewPidNamespace + "bash -c '" + first +
                                   "; sleep 300 & exec everflame agent -p $! --window 200ms " +
                                   "--listen 127.0.0.1:0 " + options + "'");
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
    ASSERT_TRUE(Eventually([] { return Shell("flock -n data true").status == 0; }));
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

}  // namespace
}  // namespace everflame::test
