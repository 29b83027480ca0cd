// What Grafana's Profiles Drilldown sends, answered from real histories over real peers.
#include <future>
#include <latch>

#include "tests/unit/server/steady_fleet.h"
#include "userspace/api/grafana/flame_graph.h"
#include "userspace/api/grafana/stacks.h"
#include "userspace/net/url.h"

namespace everflame::steady_fleet::drilldown {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using Levels = std::vector<std::vector<int64_t>>;

const std::string kCpu = "process_cpu:cpu:nanoseconds:cpu:nanoseconds";
constexpr int64_t kBeginMs = kBegin / kMillisecond;
constexpr UnixRange kUptime{kBegin, kBegin + 2 * kMinute};

ClientResponse Post(const Agent& agent, const std::string& path, const json& body) {
  return HttpClient()
      .Send({.method = "POST",
             .url = agent.url() + path,
             .headers = {{"Content-Type", "application/json"}},
             .body = body.dump()})
      .value();
}

json Ask(const Agent& agent, const std::string& method, const json& body) {
  return json::parse(Post(agent, "/querier.v1.QuerierService/" + method, body).body);
}

// Of the first or the second minute.
json Selection(const json& more = json::object(), int64_t minute = 0) {
  json request{{"profileTypeID", kCpu},
               {"start", kBeginMs + minute * 60'000},
               {"end", kBeginMs + (minute + 1) * 60'000}};
  request.update(more);
  return request;
}

std::vector<double> ValuesOf(const json& series) {
  std::vector<double> values;
  for (const json& point : series.at("points")) values.push_back(point.value("value", 0.0));
  return values;
}

// In a minute, a runs serve for 45 s and own1 for 15 s. b runs serve for 90 s, and own2 for 30 s
// and then for 60 s.
class Drilldown : public testing::Test {
 protected:
  json Call(const std::string& method, const json& body) { return Ask(a_, method, body); }
  ClientResponse Get(const std::string& path) {
    return HttpClient().Send({.url = a_.url() + path}).value();
  }
  // Returns the note that answers then have.
  std::string StopPeer() {
    const std::string url = b_->url();
    b_.reset();
    return "[no answer from " + url + "]";
  }

  std::optional<Agent> b_{
      std::in_place,
      AgentPlan{.node = "b", .cores = 2, .uptimes = {kUptime}, .doubles_at_ns = kBegin + kMinute}};
  Agent a_{{.node = "a", .cores = 1, .uptimes = {{kBegin, kBegin + 3 * kMinute}}}, {b_->url()}};
};

TEST(DrilldownStats, TellWhetherAnyAgentHasDataAndFromWhen) {
  const int64_t now_s = UnixNs() / kSecond;
  const auto ago = [&](int64_t seconds) { return (now_s - seconds) * kSecond; };
  const Agent old({.node = "old", .cores = 1, .uptimes = {{ago(900), ago(800)}}});
  const Agent recent({.node = "recent", .cores = 1, .uptimes = {{ago(300), ago(200)}}});

  EXPECT_EQ(Ask(Agent({.node = "new"}), "GetProfileStats", json::object()), json::object());
  EXPECT_EQ(
      Ask(Agent({.node = "new"}, {old.url(), recent.url()}), "GetProfileStats", json::object()),
      (json{{"dataIngested", true},
            {"oldestProfileTime", std::to_string(ago(900) / kMillisecond)},
            {"newestProfileTime", std::to_string(ago(200) / kMillisecond)}}));
}

TEST_F(Drilldown, GetsNoSettingsAndCannotStoreAny) {
  EXPECT_EQ(Post(a_, "/settings.v1.SettingsService/Get", json::object()).body, "{}");
  EXPECT_EQ(Post(a_, "/settings.v1.SettingsService/Set", json::object()).status, 501);
}

TEST_F(Drilldown, ListsSeriesByTheLabelsThatItAsksFor) {
  const auto of_node = [](const char* node) {
    return json{
        {"labels",
         {{{"name", "__profile_type__"}, {"value", kCpu}}, {{"name", "node"}, {"value", node}}}}};
  };
  json request = Selection({{"labelNames", {"node", "__profile_type__"}}});
  EXPECT_EQ(Call("Series", request).at("labelsSet"), json::array({of_node("a"), of_node("b")}));
  request["matchers"] = {R"({"node"="b",})"};
  EXPECT_EQ(Call("Series", request).at("labelsSet"), json::array({of_node("b")}));
  EXPECT_THAT(Call("Series", Selection()).dump(), HasSubstr(R"("name":"state","value":"running")"));
}

TEST_F(Drilldown, PassesQuotedNamesOnToPeers) {
  const json request = Selection({{"labelSelector", R"({"node"="b","a/b \"c"=""})"}});

  EXPECT_EQ(Call("SelectMergeStacktraces", request).at("flamegraph").at("total"), "120000000000");
}

TEST_F(Drilldown, ComparesTwoRangesByEitherRoute) {
  constexpr int64_t kS = kSecond;
  const json graph =
      Call("Diff", {{"left", Selection()}, {"right", Selection(json::object(), 1)}})["flamegraph"];
  EXPECT_EQ(graph.at("leftTicks"), std::to_string(180 * kS));
  EXPECT_EQ(graph.at("rightTicks"), std::to_string(210 * kS));

  const json rendered = json::parse(
      Get(fmt::format("/pyroscope/render-diff?leftQuery={0}&leftFrom={1}&leftUntil={2}&"
                      "rightQuery={0}&rightFrom={2}&rightUntil={3}&max-nodes=99",
                      EscapeForQuery(kCpu + "{}"), kBeginMs, kBeginMs + 60'000, kBeginMs + 120'000))
          .body);
  const json& bearer = rendered.at("flamebearer");
  EXPECT_EQ(bearer.at("names"), (json{"total", "main", "own1", "own2", "serve"}));
  EXPECT_EQ(bearer.at("names"), graph.at("names"));
  EXPECT_EQ(bearer.at("levels").at(2), (json{0, 15 * kS,  15 * kS,  0, 15 * kS,  15 * kS,  2,
                                             0, 30 * kS,  30 * kS,  0, 60 * kS,  60 * kS,  3,
                                             0, 135 * kS, 135 * kS, 0, 135 * kS, 135 * kS, 4}));
  EXPECT_EQ(bearer.at("numTicks"), 390 * kS);
  EXPECT_EQ(
      rendered.at("metadata"),
      (json{{"format", "double"}, {"name", "cpu"}, {"sampleRate", kS}, {"units", "samples"}}));
}

TEST_F(Drilldown, ComparesNothingWithNothingButNotTwoTypes) {
  const json none = Selection({{"labelSelector", "{a='b'}"}});
  EXPECT_EQ(Call("Diff", {{"left", none}, {"right", none}}).at("flamegraph").at("names"),
            json{"total"});
  const json other = Selection({{"profileTypeID", "off_cpu:off_cpu:nanoseconds::"}});
  EXPECT_EQ(Call("Diff", {{"left", none}, {"right", other}}).at("code"), "invalid_argument");
}

TEST(FlameDiff, KeepsEachSidesPlacesAndWhatIsLargeOnEither) {
  const auto side = [](const std::vector<TestSample>& samples) {
    return MakeProfile(samples, {{"cpu", "nanoseconds"}});
  };
  const Profile sides =
      SideBySide(side({{"a", {100}}, {"a;x", {800}}, {"a;y", {60}}, {"a;z", {40}}}),
                 side({{"a", {1}}, {"a;new", {7}}, {"a;z", {2}}}));

  const FlameLevels graph = LayOutFlameGraphDiff(sides, 5);

  EXPECT_THAT(graph.names, ElementsAre("total", "a", "new", "x", "other"));
  EXPECT_EQ(graph.levels,
            (Levels{{0, 1000, 0, 0, 10, 0, 0},
                    {0, 1000, 100, 0, 10, 1, 1},
                    {100, 0, 0, 1, 7, 7, 2, 0, 800, 800, 0, 0, 0, 3, 0, 100, 100, 0, 2, 2, 4}}));
}

TEST_F(Drilldown, ExportsAFlameGraphAsJsonButNotAsDot) {
  const std::string path = fmt::format(
      "/pyroscope/render?query={}&from={}&until={}&format=", EscapeForQuery(kCpu + R"({node="b"})"),
      kBeginMs, kBeginMs + 60'000);

  EXPECT_EQ(json::parse(Get(path + "json").body).at("flamebearer").at("levels").at(0),
            (json{0, 120 * kSecond, 0, 0}));
  EXPECT_EQ(Get(path + "dot").status, 501);
  EXPECT_EQ(Get("/pyroscope/render?query={}").status, 400);
  EXPECT_EQ(Get("/pyroscope/render?query=" + kCpu + "&from=yesterday").status, 400);
}

TEST_F(Drilldown, GetsThePprofOfOneCallSite) {
  const auto below = [&](const json& call_site) {
    return Call("SelectMergeProfile",
                Selection({{"stackTraceSelector", {{"call_site", call_site}}}, {"maxNodes", 500}}));
  };
  const json profile = below({{{"name", "main"}}, {{"name", "own2"}}});
  const auto text = [&](const json& index) {
    return profile.at("stringTable").at(std::stoul(index.get<std::string>()));
  };

  ASSERT_EQ(profile.at("sample").size(), 1) << profile;
  EXPECT_EQ(profile["sample"][0].at("value"), json{"30000000000"});
  EXPECT_EQ(text(profile.at("sampleType").at(0).at("unit")), "nanoseconds");
  const size_t leaf = std::stoul(profile["sample"][0].at("locationId").at(0).get<std::string>());
  const json& line = profile.at("location").at(leaf - 1).at("line").at(0);
  const size_t function = std::stoul(line.at("functionId").get<std::string>());
  EXPECT_EQ(text(profile.at("function").at(function - 1).at("name")), "own2");
  EXPECT_FALSE(below(json::array({{{"name", "own2"}}})).contains("sample"));  // It is no root.
}

TEST_F(Drilldown, SendsAQueryForEachPanelAtOnce) {
  constexpr int kPanels = 80;
  std::latch all_ready(kPanels);
  std::vector<std::future<json>> panels;
  panels.reserve(kPanels);
  for (int i = 0; i < kPanels; ++i) {
    panels.push_back(std::async(std::launch::async, [&] {
      all_ready.arrive_and_wait();
      return Call("SelectSeries", Selection({{"step", 30}}));
    }));
  }

  for (std::future<json>& panel : panels) {
    const json response = panel.get();
    ASSERT_TRUE(response.contains("series")) << response;
    EXPECT_THAT(ValuesOf(response["series"][0]), ElementsAre(90e9, 90e9));
  }
}

TEST(QuerySlots, AQueryThatWaitsTooLongIsRefusedAndTakesNoSlot) {
  QuerySlots slots(1, kMillisecond);
  const auto succeed = [] { return absl::OkStatus(); };

  EXPECT_TRUE(absl::IsResourceExhausted(slots.Run([&] { return slots.Run(succeed); })));
  EXPECT_TRUE(slots.Run(succeed).ok());
}

TEST_F(Drilldown, SeesAMissingPeerInEveryFlameGraph) {
  const std::string note = StopPeer();

  const json graph = Call("SelectMergeStacktraces", Selection()).at("flamegraph");
  EXPECT_EQ(graph.at("names").at(0), "total " + note);
  EXPECT_EQ(graph.at("total"), "60000000000");
  EXPECT_EQ(Call("Diff", {{"left", Selection()}, {"right", Selection()}})["flamegraph"]["names"][0],
            "total " + note);
  EXPECT_THAT(Call("SelectMergeProfile", Selection()).at("stringTable").dump(),
              HasSubstr("http://127.0.0.1"));
}

TEST_F(Drilldown, SeesAMissingPeerInLegendsAndAmongTheServices) {
  const std::string note = StopPeer();
  const auto label = [&](const char* name) {
    return json::array({{{"name", name}, {"value", note}}});
  };

  const json by_node =
      Call("SelectSeries", Selection({{"step", 30}, {"groupBy", {"node"}}, {"limit", 1}}));
  ASSERT_EQ(by_node.at("series").size(), 2);
  EXPECT_EQ(by_node["series"][0].at("labels"), label("node"));
  EXPECT_THAT(ValuesOf(by_node["series"][0]), ElementsAre(0));
  EXPECT_THAT(ValuesOf(by_node["series"][1]), ElementsAre(30e9, 30e9));
  const json whole = Call("SelectSeries", Selection({{"step", 30}}));
  ASSERT_EQ(whole.at("series").size(), 1);
  EXPECT_EQ(whole["series"][0].at("labels"), label("incomplete"));
  EXPECT_EQ(Call("Series", Selection({{"labelNames", {"service_name"}}})).at("labelsSet").at(0),
            (json{{"labels", label("service_name")}}));
}

TEST_F(Drilldown, GetsAnErrorInPlaceOfNoDataWhileAPeerIsMissing) {
  const std::string note = StopPeer();
  const json of_b =
      Selection({{"labelSelector", "{node='b'}"}, {"matchers", {"{node='b'}"}}, {"step", 30}});

  for (const char* method :
       {"SelectMergeStacktraces", "SelectMergeProfile", "SelectSeries", "Series"}) {
    const json response = Call(method, of_b);
    EXPECT_EQ(response.value("code", ""), "unavailable") << method;
    EXPECT_THAT(response.value("message", ""), HasSubstr(note));
  }
  EXPECT_TRUE(Call("ProfileTypes", Selection()).contains("profileTypes"));  // The health check.
}

TEST(GrafanaSteps, SteadyWorkIsFlatUpToNowThoughAgentsCloseTheirWindowsApart) {
  const int64_t now_ns = UnixNs() / kSecond * kSecond;
  const auto plan = [&](const char* node, int64_t lag_s) {
    const int64_t end_ns = now_ns - lag_s * kSecond;
    return AgentPlan{.node = node, .cores = 1, .uptimes = {{end_ns - 10 * kMinute, end_ns}}};
  };
  const Agent b(plan("b", 1)), c(plan("c", 9));
  const Agent a(plan("a", 4), {b.url(), c.url()});

  for (const int64_t step_s : {10, 15, 20, 30, 60}) {
    for (const int64_t range_ms : {300'000, 303'500, 307'001}) {
      const int64_t now_ms = now_ns / kMillisecond;
      const json request =
          Selection({{"start", now_ms - range_ms}, {"end", now_ms}, {"step", step_s}});
      const std::vector<double> values =
          ValuesOf(Ask(a, "SelectSeries", request).at("series").at(0));

      EXPECT_GE(std::ssize(values), 290 / step_s);
      EXPECT_THAT(values,
                  testing::Each(testing::DoubleNear(3e9 * static_cast<double>(step_s), 1e4)))
          << step_s << " s in " << range_ms << " ms";
    }
  }
}

}  // namespace
}  // namespace everflame::steady_fleet::drilldown
