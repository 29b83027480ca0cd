// What Alloy and Parca find and fetch, through the real routes.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "exporters/prometheus/exposition.h"
#include "tests/unit/profile/test_profiles.h"
#include "userspace/agent/scrape_routes.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/pprof.h"

namespace everflame::scrape_test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;
using Totals = std::map<std::string, int64_t>;

ClientResponse Get(const std::string& url) { return HttpClient().Send({.url = url}).value(); }

class Agent {
 public:
  explicit Agent(const std::string& node = "a", size_t max_bytes = 16 << 20)
      : node_(node),
        queues_({{"instance", node}}, max_bytes, [this] { return now_ns_.load(); }),
        server_(HttpServer::Bind({.host = "127.0.0.1"}).value()) {}

  Agent& Start(const std::vector<std::string>& peer_urls = {}) {
    peers_ = Peers::Create({.addresses = peer_urls, .self = AgentIdentity::OfThisProcess(node_)})
                 .value();
    server_->SetHeaders({{AgentIdentity::kInstanceHeader, peers_->options().self.instance},
                         {AgentIdentity::kNodeHeader, node_}});
    AddScrapeRoutes(*server_, queues_, *peers_);
    server_->Start();
    return *this;
  }

  void CloseWindow(const std::vector<TestSample>& samples,
                   std::vector<Profile::ValueType> types = CpuAndOffCpu()) {
    Profile window = MakeProfile(samples, std::move(types));
    window.start_unix_ns = now_ns_;
    window.duration_ns = 10 * kSecond;
    now_ns_ += window.duration_ns;
    queues_.Consume(std::make_shared<const Profile>(std::move(window)));
  }

  ClientResponse Discover(const std::string& scraper = "s") const {
    return Get(url() + "/api/v1/scrape/targets?scraper=" + scraper);
  }
  json Targets(const std::string& scraper = "s") const {
    return json::parse(Discover(scraper).body);
  }

  std::string url() const { return server_->url(); }
  std::string Metrics() const { return SerializeMetrics(queues_.Metrics()); }

 private:
  const std::string node_;
  std::atomic<int64_t> now_ns_ = 1000 * kSecond;
  ScrapeQueues queues_;
  std::unique_ptr<Peers> peers_;
  const std::unique_ptr<HttpServer> server_;
};

// Builds the URL from the labels, as a scraper does.
std::string UrlOf(const json& target) {
  const std::map<std::string, std::string> labels = target.at("labels");
  return fmt::format("http://{}{}?scraper={}&series={}&seconds=9",
                     target.at("targets").at(0).get<std::string>(), labels.at("__profile_path__"),
                     labels.at("__param_scraper"), labels.at("__param_series"));
}

Profile Fetch(const json& target) {
  return DecodePprof(Gunzip(Get(UrlOf(target)).body, 1 << 30).value()).value();
}

// By "INSTANCE SERVICE NAME STATE".
Totals Scrape(const json& targets, Totals totals = {}) {
  for (const json& target : targets) {
    const json& labels = target.at("labels");
    const std::string key =
        fmt::format("{} {} {} {}", labels.value("instance", ""), labels.value("service_name", ""),
                    labels.value("__meta_everflame_name", ""), labels.value("state", "-"));
    if (const int64_t total = TotalOf(Fetch(target), 0)) totals[key] += total;
  }
  return totals;
}

TestSample Running(const std::string& service, int64_t ns, const std::string& stack = "main;f") {
  return {stack, {ns, 0}, {{"service_name", service}, {"state", "running"}}};
}

TEST(Scraping, GivesEachServiceAndStateATargetOfItsOwn) {
  Agent agent;
  EXPECT_THAT(agent.Start().Targets(), IsEmpty());
  agent.CloseWindow({Running("db", 5),
                     Running("web \"1\"\n", 7),
                     {"main;wait", {0, 11}, {{"service_name", "db"}, {"state", "lock"}}},
                     {"main;wait", {0, 13}, {{"service_name", "db"}, {"state", "sleep"}}}});

  EXPECT_THAT(Scrape(agent.Targets()),
              ElementsAre(Pair("a db off_cpu lock", 11), Pair("a db off_cpu sleep", 13),
                          Pair("a db process_cpu -", 5), Pair("a web \"1\"\n process_cpu -", 7)));
  for (const json& target : agent.Targets()) {
    EXPECT_NE(Fetch(target).period_type.name, "") << "it would break Parca's list of types";
  }
}

TEST(Scraping, GivesEachScraperEverySampleOnceWheneverItComes) {
  Agent agent;
  agent.Start();
  std::map<std::string, Totals> scraped{{"often", {}}, {"seldom", {}}};
  for (const auto& [name, totals] : scraped) agent.Targets(name);
  std::mt19937 random(1);  // NOLINT(cert-msc*): seeded to be repeatable.
  Totals truth;
  for (int window = 0; window < 50; ++window) {
    const std::string service = fmt::format("s{}", random() % 5);
    const auto ns = static_cast<int64_t>(1 + (random() % 1000));
    agent.CloseWindow({Running(service, ns, fmt::format("main;f{}", random() % 3))});
    truth[fmt::format("a {} process_cpu -", service)] += ns;
    for (auto& [name, totals] : scraped) {
      const bool comes = name == "often" || random() % 10 == 0 || window == 49;
      if (comes) totals = Scrape(agent.Targets(name), totals);
    }
  }
  EXPECT_EQ(scraped["often"], truth);
  EXPECT_EQ(scraped["seldom"], truth);
  EXPECT_THAT(agent.Metrics(), HasSubstr("outcome=\"success\"} 100\n"));
}

TEST(Scraping, JoinsWindowsAndThenGivesAnEmptyProfileOfTheSameType) {
  Agent agent;
  agent.Start().Targets();
  agent.CloseWindow({Running("db", 5)});
  agent.CloseWindow({Running("db", 6)});
  const json target = agent.Targets().at(0);

  // This takes nothing away. Our client misses the body, and fails.
  HttpClient()
      .Send({.method = "HEAD", .url = UrlOf(target), .headers = {{"Connection", "close"}}})
      .IgnoreError();
  const Profile joined = Fetch(target);
  EXPECT_EQ(TotalOf(joined, 0), 11);
  EXPECT_EQ(joined.start_unix_ns, 1000 * kSecond);
  EXPECT_EQ(joined.duration_ns, 20 * kSecond);
  const Profile empty = Fetch(target);
  EXPECT_THAT(empty.samples, IsEmpty());
  EXPECT_EQ(empty.types, joined.types);
  EXPECT_EQ(empty.period_type, joined.period_type);
}

TEST(Scraping, GivesTheLatestOfALevel) {
  Agent agent;
  agent.Start().Targets();
  for (const int64_t jobs : {9, 4}) agent.CloseWindow({{"main", {jobs}}}, {{"jobs", "jobs", true}});

  const Profile snapshot = Fetch(agent.Targets().at(0));
  EXPECT_EQ(TotalOf(snapshot, 0), 4);
  EXPECT_EQ(snapshot.duration_ns, 0);
}

TEST(Scraping, KeepsAlloyAndPyroscopeFromSubtractingAllocations) {
  Agent agent;
  agent.Start().Targets();
  agent.CloseWindow({{"main", {64}}}, {{"alloc_space", "bytes"}});

  const json labels = agent.Targets().at(0).at("labels");
  EXPECT_EQ(labels.at("__name__"), "godeltaprof_memory");
  EXPECT_EQ(labels.at("__meta_everflame_name"), "memory");
  EXPECT_EQ(labels.at("__delta__"), "false");
}

TEST(Scraping, LeavesWhatAStoreWouldRefuseAsTooLargeForTheNextScrape) {
  Agent agent;
  agent.Start().Targets();
  for (int window = 0; window < 2; ++window) {
    std::vector<TestSample> samples;
    samples.reserve(9000);
    for (int i = 0; i < 9000; ++i) {
      samples.push_back(Running("db", 1, fmt::format("w{};f{};g{}", window, i / 100, i % 100)));
    }
    agent.CloseWindow(samples);
  }
  const json target = agent.Targets().at(0);
  for (const int64_t total : {9000, 9000, 0}) EXPECT_EQ(TotalOf(Fetch(target), 0), total);
}

TEST(Scraping, DropsAndCountsTheOldestWindowsWhenItsMemoryIsFull) {
  Agent agent("a", 4096);
  agent.Start().Targets();
  for (int bit = 0; bit < 20; ++bit) {
    agent.CloseWindow({Running("db", int64_t{1} << bit), Running("web", int64_t{1} << bit)});
  }
  const Totals totals = Scrape(agent.Targets());
  const auto kept = static_cast<uint64_t>(totals.at("a db process_cpu -"));
  const int dropped = std::countr_zero(kept);
  EXPECT_GT(dropped, 0);
  EXPECT_EQ(kept, (1 << 20) - (1 << dropped));
  EXPECT_EQ(totals.at("a web process_cpu -"), kept);
  EXPECT_THAT(agent.Metrics(), HasSubstr(fmt::format("\"dropped\"}} {}\n", 2 * dropped)));
}

TEST(Scraping, MakesRoomForANewSeriesOnlyAmongThoseThatHoldNothing) {
  ScrapeQueues queues({}, 64 << 20);
  const auto add = [&](const std::vector<TestSample>& samples) {
    queues.Consume(std::make_shared<const Profile>(MakeProfile(samples)));
  };
  ASSERT_TRUE(queues.List("s").ok());
  std::vector<TestSample> many;
  many.reserve(ScrapeQueues::kMaxSeries);
  for (size_t i = 0; i < ScrapeQueues::kMaxSeries; ++i) {
    many.push_back(Running(fmt::format("s{}", i), 1));
  }
  add(many);
  add({Running("late", 1)});
  const std::string id = queues.List("s")->front().id;
  ASSERT_TRUE(queues.Take("s", id).ok());
  add({Running("later", 1)});

  EXPECT_THAT(*queues.List("s"), SizeIs(ScrapeQueues::kMaxSeries));
  EXPECT_TRUE(absl::IsNotFound(queues.Take("s", id).status()));
  EXPECT_THAT(SerializeMetrics(queues.Metrics()), HasSubstr("\"dropped\"} 1\n"));
}

TEST(Scraping, ForgetsAnIdleSeriesAndAScraperThatStaysAway) {
  Agent agent;
  agent.Start();
  for (const char* name : {"s", "2", "3", "4"}) EXPECT_EQ(agent.Discover(name).status, 200);
  EXPECT_EQ(agent.Discover("5").status, 429);
  agent.CloseWindow({Running("db", 1)});
  const json target = agent.Targets().at(0);
  for (int window = 0; window < 60; ++window) {
    EXPECT_EQ(Get(UrlOf(target)).status, 200);
    agent.CloseWindow({});
  }
  EXPECT_THAT(agent.Targets(), IsEmpty());
  EXPECT_EQ(Get(UrlOf(target)).status, 404);
  EXPECT_EQ(agent.Discover("5").status, 200);
  EXPECT_THAT(agent.Metrics(), HasSubstr("\"expired\"} 3\n"));
}

TEST(Scraping, NamesWhatIsWrongWithARequest) {
  Agent agent;
  agent.Start();
  for (const char* name : {"", "two%20words", "%0A"}) {
    EXPECT_THAT(agent.Discover(name).body, HasSubstr("add scraper=NAME"));
  }
  EXPECT_THAT(agent.Discover("s&selector=x").body, HasSubstr("selector"));
  EXPECT_EQ(Get(agent.url() + "/api/v1/scrape?scraper=s&series=1").status, 404);
  EXPECT_THAT(Agent().Metrics(), IsEmpty());
}

TEST(Scraping, ListsEachPeerUnderItsOwnAddressAndGoesOnWithoutOne) {
  Agent first("a");
  Agent second("b");
  const std::string gone = Agent("c").url();
  second.Start();
  first.Start({first.url(), second.url(), gone}).Targets("x%26y");
  first.CloseWindow({Running("db", 5)});
  second.CloseWindow({Running("db", 7)});

  // As through a Service, whose address leads to any agent.
  const ClientResponse response =
      HttpClient()
          .Send({.url = first.url() + "/api/v1/scrape/targets?scraper=x%26y",
                 .headers = {{"Host", "localhost:1"}}})
          .value();
  EXPECT_EQ(response.Header("x-everflame-missing-peers"), gone);
  json targets = json::parse(response.body);
  for (json& target : targets) {
    EXPECT_EQ(std::exchange(target["labels"]["__param_scraper"], "x%26y"), "x&y");
  }
  EXPECT_THAT(Scrape(targets),
              ElementsAre(Pair("a db process_cpu -", 5), Pair("b db process_cpu -", 7)));
}

TEST(Scraping, LetsNoPeerSendTheScraperElsewhere) {
  const auto liar = HttpServer::Bind({.host = "127.0.0.1"}).value();
  liar->SetHeaders({{AgentIdentity::kInstanceHeader, "liar"}});
  liar->Get("/api/v1/scrape/targets", [](const HttpRequest&) {
    return JsonResponse(R"([{"targets": ["elsewhere:1"], "labels": {"__address__": "elsewhere:1",
        "__profile_path__": "/elsewhere", "__param_series": "1", "service_name": "db"}}])");
  });
  liar->Start();
  Agent agent;

  const json targets = agent.Start({liar->url()}).Targets();
  ASSERT_THAT(targets, SizeIs(1));
  EXPECT_EQ(UrlOf(targets[0]), liar->url() + "/api/v1/scrape?scraper=s&series=1&seconds=9");
  EXPECT_THAT(targets.dump(), testing::Not(HasSubstr("elsewhere")));
}

}  // namespace
}  // namespace everflame::scrape_test
