// The real agent and a real workload, scraped as Alloy and Parca do it.
#include <nlohmann/json.hpp>

#include "tests/stores/stand_in.h"

namespace everflame::test {
namespace {

using ScrapedAgent = ScratchTest;

TEST_F(ScrapedAgent, GivesEachSecondOfAServiceOnceUnderItsOwnName) {
  Output("mkfifo go; echo secret >token");
  Job agent(kInNewPidNamespace +
            "bash -c '(read <go; twin_a 2 >truth) & exec \"$@\"' bash everflame agent -F 499 "
            "--window 1s --listen 127.0.0.1:0 --node-name host --token-file token -e cpu,alloc");
  const std::string url = agent.Await(R"(listening on (http://127\.0\.0\.1:\d+)\D)");
  const std::string curl = "curl -sS --noproxy '*' ";
  const std::string get = curl + "--oauth2-bearer secret ";
  const std::string discovery = url + "/api/v1/scrape/targets?scraper=test";
  EXPECT_EQ(Output(curl + "-o /dev/null -w '%{http_code}' " + discovery), "401");
  EXPECT_EQ(Output(get + discovery), "[]");
  EXPECT_THAT(Output(get + "-A Alloy/v1.18.1 " + url + "/debug/pprof/allocs"),
              testing::HasSubstr("/api/v1/scrape/targets"));

  Output("echo >go");
  double seconds = 0;
  const auto scrape = [&] {
    for (const nlohmann::json& target : nlohmann::json::parse(Output(get + discovery))) {
      std::map<std::string, std::string> labels = target.at("labels");
      if (labels["service_name"] != "twin_a" || labels["__name__"] != "process_cpu") continue;
      EXPECT_EQ(labels["instance"], "host");
      Output(get + "-f -o part.pb.gz 'http://" + target.at("targets").at(0).get<std::string>() +
             labels["__profile_path__"] + "?scraper=test&series=" + labels["__param_series"] + "'");
      seconds += Samples::Load("part.pb.gz").cpu();
    }
  };
  ASSERT_TRUE(Eventually([&] {
    scrape();
    return Shell("grep -qs spin_a truth").status == 0;
  }));
  // By the end of this, the agent has closed the window in which the work ended.
  Output(get + "-f -o /dev/null " + url + "/debug/pprof/profile?seconds=3");
  scrape();

  const Recording run{Shell("cat truth")};
  EXPECT_TRUE(run.Near(seconds, run.Truth("spin_a"), 0.05));
}

}  // namespace
}  // namespace everflame::test
