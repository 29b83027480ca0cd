// Grafana's query service, and the fan-out to peers that misbehave.
#include <gmock/gmock.h>

#include <atomic>
#include <random>
#include <thread>

#include "userspace/api/grafana/flame_graph.h"
#include "userspace/api/grafana/routes.h"
#include "userspace/api/grafana/scope.h"
#include "userspace/fleet/fan_out_captures.h"
#include "userspace/fleet/fan_out_source.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/load.h"
#include "userspace/profile/codec/pprof.h"

namespace everflame::querier_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using Levels = std::vector<std::vector<int64_t>>;

constexpr std::string_view kStacks = "main 1\nmain;parse 4\nmain;render 2\nwait 3\n";

Profile CpuProfile(std::string_view folded) {
  Profile profile = *ParseProfile(folded);
  profile.types = {{"cpu", "nanoseconds"}};
  return profile;
}

TEST(FlameLevels, GapsRunAcrossCallersAndCalleesStartAfterSelf) {
  const FlameLevels graph =
      LayOutFlameGraph(CpuProfile(std::string(kStacks) + "wait;poll 5\n"), 0, 99);

  EXPECT_THAT(graph.names, ElementsAre("total", "main", "wait", "parse", "render", "poll"));
  EXPECT_EQ(
      graph.levels,
      (Levels{{0, 15, 0, 0}, {0, 7, 1, 1, 0, 8, 3, 2}, {1, 4, 4, 3, 0, 2, 2, 4, 3, 5, 5, 5}}));
  EXPECT_EQ(graph.total, 15);
  EXPECT_EQ(graph.max_self, 5);
}

TEST(FlameLevels, TheNarrowestAreFoldedIntoOther) {
  const FlameLevels graph = LayOutFlameGraph(CpuProfile("a;x 1\na;y 9\na;z 2\n"), 0, 4);

  EXPECT_THAT(graph.names, ElementsAre("total", "a", "y", "other"));
  EXPECT_EQ(graph.levels, (Levels{{0, 12, 0, 0}, {0, 12, 0, 1}, {0, 9, 9, 2, 0, 3, 3, 3}}));
}

TEST(FlameLevels, EveryLimitIsKeptAndLosesNoTime) {
  std::mt19937 random(7);
  std::string folded;
  for (int i = 0; i < 60; ++i) {
    for (auto depth = random() % 5; depth > 0; --depth) folded += fmt::format("f{};", random() % 3);
    folded += fmt::format("f{} {}\n", random() % 3, random() % 9);
  }
  const Profile profile = CpuProfile(folded);
  const FlameLevels whole = LayOutFlameGraph(profile, 0, 1000);
  size_t all_boxes = 0;
  for (const auto& level : whole.levels) all_boxes += level.size() / 4;

  for (size_t limit = 2; limit <= all_boxes; ++limit) {
    size_t boxes = 0;
    int64_t self = 0;
    for (const auto& level : LayOutFlameGraph(profile, 0, limit).levels) {
      for (size_t i = 0; i < level.size(); i += 4, ++boxes) {
        EXPECT_GT(level[i + 1], 0);
        self += level[i + 2];
      }
    }
    EXPECT_THAT(boxes, testing::AllOf(testing::Le(limit), testing::Ge(limit - 1)));
    EXPECT_EQ(self, whole.total);
  }
  EXPECT_EQ(LayOutFlameGraph(profile, 0, all_boxes).levels, whole.levels);
}

TEST(FlameLevels, HugeAndNegativeValuesDoNotOverflow) {
  Profile profile = CpuProfile(kStacks);
  for (Profile::Sample& sample : profile.samples) sample.values[0] = INT64_MAX;
  profile.samples[0].values[0] = INT64_MIN;

  EXPECT_EQ(LayOutFlameGraph(profile, 0, 99).total, INT64_MAX);
}

TEST(QuerierScope, PassesOnEverythingButConditionsOnTheType) {
  const auto scope = QuerierScope::Parse(R"({__name__="wall", a=~`\d"`, b!='é\n'})", 0, INT64_MAX);

  EXPECT_EQ(scope->query.selector_text, R"(a=~"\\d\"",b!="é\n")");
  EXPECT_FALSE(scope->Includes("memory:alloc_space:bytes:space:bytes"));
}

struct FixedSource : ProfileSource {
  absl::StatusOr<QueryResult> Merged(const ProfileQuery&) override {
    return QueryResult{.profile = CpuProfile(kStacks)};
  }
  absl::StatusOr<TimelineResult> Timeline(const ProfileQuery&, int64_t) override {
    return TimelineResult{
        .timeline = {.types = {{"cpu", "nanoseconds"}}, .series = {{{}, {{2 * kSecond, {10}}}}}}};
  }
};

HttpResponse Call(const char* method, const std::string& body,
                  const char* type = "application/json") {
  FixedSource source;
  return CallQuerier(method, {.headers = {{"content-type", type}}, .body = body}, source);
}

std::string Selecting(std::string_view more) {
  return fmt::format(R"({{"profile_typeID":"process_cpu:cpu:nanoseconds:cpu:nanoseconds",{}}})",
                     more);
}

TEST(Querier, TakesEverySpellingOfJson) {
  EXPECT_EQ(Call("SelectSeries",
                 Selecting(R"("start":1e3,"end":"4000","step":"1","groupBy":null,"new":[{}])"),
                 "Application/JSON; charset=utf-8")
                .body,
            R"({"series":[{"points":[{"value":10,"timestamp":"2000"}]}]})");
}

TEST(Querier, RefusesHostileRequests) {
  for (const std::string& body :
       {std::string(60'000, '['), std::string(30'000, '[') + std::string(30'000, ']'),
        std::string(R"({"profileTypeID":"\ud800"})"), Selecting(R"("step":"NaN")"),
        Selecting(R"("step":1e300)"), Selecting(R"("step":0)"), Selecting(R"("step":0.001)"),
        Selecting(R"("step":1e6,"start":-1)"), Selecting(R"("step":1e6,"start":9,"end":8)"),
        Selecting(R"("step":1e6,"end":1e30)"), Selecting(R"("step":1e6,"groupBy":[{}])"),
        Selecting(R"("step":1e6,"labelSelector":"{a=~\"(\"}")"),
        Selecting(R"("step":1e6,"new":)" + std::string(32, '[') + std::string(32, ']')),
        Selecting(R"("step":1e6,'"':1,new:)" + std::string(99, '[') + std::string(99, ']')),
        Selecting(R"("step":1e6,"labelSelector":"no:such:type{}")")}) {
    const HttpResponse response = Call("SelectSeries", body);
    EXPECT_EQ(response.status, 400) << body.substr(0, 200);
    EXPECT_THAT(response.body, HasSubstr(R"("code":"invalid_argument")"));
  }
  EXPECT_EQ(Call("SelectSeries", Selecting(R"("step":1e6)")).status, 200);
  EXPECT_EQ(Call("SelectMergeStacktraces", Selecting(R"("spanSelector":["1"])")).status, 501);
  const std::string call_site = Selecting(R"("stackTraceSelector":{"callSite":[{"name":"f"}]})");
  EXPECT_EQ(Call("SelectSeries", call_site).status, 501);
  const std::string frames = Selecting(R"("stackTraceSelector":{"frameFilter":{"new":["f"]}})");
  EXPECT_EQ(Call("SelectMergeProfile", frames).status, 501);
  EXPECT_EQ(Call("Diff", "\x0a\x02\x10\x01", "application/proto").status, 400);
  EXPECT_EQ(Call("SelectMergeStacktraces", Selecting(R"("stackTraceSelector":{})")).status, 200);
  EXPECT_EQ(Call("SelectHeatmap", "{}").status, 501);
  EXPECT_EQ(Call("ProfileTypes", "", "text/plain").status, 415);
  EXPECT_EQ(Call("LabelNames", "\x0a\xff\xff\xff\xff\x0f", "application/proto").status, 400);
  EXPECT_EQ(Call("LabelNames", "\x08\x01", "application/proto").status, 400);
}

TEST(Querier, BoundsRepeatedFields) {
  std::string labels = R"("step":1e6,"groupBy":["a")";
  for (int i = 1; i < 32; ++i) labels += R"(,"a")";

  EXPECT_EQ(Call("SelectSeries", Selecting(labels + "]")).status, 200);
  EXPECT_THAT(Call("SelectSeries", Selecting(labels + R"(,"a"])")).body,
              HasSubstr("group_by has more than 32"));
}

TEST(Querier, DoesNotLogWhatAClientGotWrong) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(Call("LabelValues", "\x0a\x01\xff", "application/proto").status, 400);
  EXPECT_EQ(Call("LabelValues", "{\"name\":\"\xff\"}").status, 400);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Querier, SurvivesDamagedProtobuf) {
  const std::string valid =
      "\x0a\x2bprocess_cpu:cpu:nanoseconds:cpu:nanoseconds\x12\x02{}\x18\x01\x20\x7f\x28\x03";
  ASSERT_EQ(Call("SelectMergeStacktraces", valid, "application/proto").status, 200);
  std::mt19937 random(11);
  for (int i = 0; i < 2000; ++i) {
    std::string body = valid;
    for (int j = 0; j < 2; ++j) body[body.size() - 1 - random() % 12] = static_cast<char>(random());
    const char* method = i % 2 == 0 ? "SelectMergeStacktraces" : "SelectSeries";
    EXPECT_THAT(Call(method, body, "application/proto").status, testing::AnyOf(200, 400, 501));
  }
}

// Answers everything but the roll call with `answer`.
struct MockPeer {
  MockPeer(const std::string& instance, const HttpHandler& answer)
      : server(*HttpServer::Bind({.host = "127.0.0.1"})) {
    if (!instance.empty()) {
      server->SetHeaders(
          {{AgentIdentity::kInstanceHeader, instance}, {AgentIdentity::kNodeHeader, "n"}});
    }
    const auto handle = [this, answer](const HttpRequest& request) {
      if (!request.Header("Authorization").empty()) ++signed_requests;
      if (request.path == "/healthz") return HttpResponse();
      EXPECT_EQ(request.Parameter("local"), "true");
      return answer(request);
    };
    server->Get(".*", handle);
    server->Post(".*", handle);
    server->Start();
  }
  MockPeer(const std::string& instance, const HttpResponse& response)
      : MockPeer(instance, [response](const HttpRequest&) { return response; }) {}

  std::string url() const { return server->url(); }

  std::atomic<int> signed_requests = 0;
  std::unique_ptr<HttpServer> server;
};

std::unique_ptr<Peers> PeersAt(std::vector<std::string> addresses) {
  return *Peers::Create({.addresses = std::move(addresses),
                         .token = [] { return "secret"; },
                         .self = {"self", "home"},
                         .timeout_ns = 2 * kSecond,
                         .max_reply_bytes = 10'000});
}

TEST(FanOut, CountsEachAgentOnceAndKeepsThemApart) {
  const HttpResponse reply{.body = EncodePprof(CpuProfile(kStacks))};
  const MockPeer self("self", reply), first("1", reply), alias("1", reply), second("2", reply);
  FixedSource local;
  const auto peers = PeersAt({self.url(), first.url(), alias.url(), second.url()});

  const QueryResult result = *FanOutSource(local, *peers).Merged({});

  std::map<std::string, int64_t> totals;
  const Profile& sum = result.profile;
  for (const Profile::Sample& sample : sum.samples) {
    totals[sum.LabelValue(sample, "node") + " " + sum.LabelValue(sample, "peer")] +=
        sample.values[0];
  }
  EXPECT_EQ(totals, (decltype(totals){{"home ", 10}, {"n ", 10}, {"n " + second.url(), 10}}));
  EXPECT_THAT(result.missing_peers, IsEmpty());
  EXPECT_EQ(FanOutSource(local, *peers).Merged({.local_only = true})->profile.samples.size(), 4);
  EXPECT_EQ(first.signed_requests, 1);
}

TEST(FanOut, NamesThePeersThatMisbehave) {
  const HttpResponse reply{.body = EncodePprof(CpuProfile(kStacks))};
  const MockPeer good("good", reply), stranger("", reply);
  const MockPeer garbage("garbage", HttpResponse{.body = Gzip("\xff\xff")});
  const MockPeer large("large", HttpResponse{.body = std::string(20'000, 'x')});
  const MockPeer bomb(
      "bomb", HttpResponse{.body = EncodePprof(CpuProfile(std::string(50'000, 'f') + " 1\n"))});
  const MockPeer moved("moved",
                       HttpResponse{.status = 302, .headers = {{"Location", stranger.url()}}});
  const MockPeer hung("hung", [](const HttpRequest& request) {
    while (!request.client_gone()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return HttpResponse();
  });
  FixedSource local;
  const auto peers = PeersAt({hung.url(), stranger.url(), garbage.url(), large.url(), bomb.url(),
                              moved.url(), good.url()});

  const QueryResult result = *FanOutSource(local, *peers).Merged({});

  EXPECT_EQ(LayOutFlameGraph(result.profile, 0, 99).total, 20);
  EXPECT_THAT(result.missing_peers, UnorderedElementsAre(hung.url(), stranger.url(), garbage.url(),
                                                         large.url(), bomb.url(), moved.url()));
  EXPECT_EQ(stranger.signed_requests, 0);
}

TEST(FanOut, RefusesPointsOffTheStepsAndIdsThatAreNoNames) {
  const MockPeer peer("1", HttpResponse{.body = R"({"id":"../x","from":null,"to":null,
      "missing_peers":[],"types":[{"name":"cpu","unit":"nanoseconds"}],
      "recorded":[],"series":[{"labels":{},"points":[[2000000000,5]]}]})"});
  FixedSource local;
  const auto peers = PeersAt({peer.url()});
  FanOutSource source(local, *peers);
  const ProfileQuery query{.to_unix_ns = 6 * kSecond, .labels = std::vector<std::string>()};

  EXPECT_EQ(source.Timeline(query, kSecond)->timeline.series[{}][2 * kSecond][0], 15);
  EXPECT_THAT(source.Timeline(query, 3 * kSecond)->missing_peers, ElementsAre(peer.url()));
  EXPECT_THAT(RemoteCaptures(*peers, {.local_only = true}).Missing(),
              ElementsAre(testing::Key(peer.url())));
}

TEST(FanOut, RefusesACapturesStatusThatNestsTooDeeply) {
  const std::string deep = std::string(32, '[') + std::string(32, ']');
  const MockPeer peer("1", HttpResponse{.body = R"({"id":"a","new":)" + deep + "}"});
  const auto peers = PeersAt({peer.url()});

  EXPECT_THAT(RemoteCaptures(*peers, {.local_only = true}).Missing(),
              ElementsAre(testing::Key(peer.url())));
}

TEST(FanOut, RefusesAddressesThatAreNone) {
  for (const char* address :
       {"", "localhost:7979", "dns:localhost", "dns::1", "dns:localhost:99999",
        "http://user:hunter2@localhost", "http://localhost/?a=hunter2"}) {
    const absl::Status status = Peers::Create({.addresses = {address}}).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << address;
    EXPECT_THAT(Message(status), testing::Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace everflame::querier_test
