#include "tests/unit/profile/heap_window.h"
#include "tests/unit/server/steady_fleet.h"

namespace everflame::steady_fleet {
namespace {

using testing::HasSubstr;

// For two minutes, the heap of node a grows from 1,000 bytes to 3,000, and b's stays at 500.
class HeapFleet : public testing::Test {
 protected:
  static constexpr UnixRange kBoth{kBegin, kBegin + 2 * kMinute};

  HeapFleet() {
    for (int i = 0; i < 12; ++i) {
      a_.Append(Window("a", i, i < 6 ? 1000 : 3000));
      b_.Append(Window("b", i, 500));
    }
  }

  static Profile Window(const std::string& node, int number, int64_t bytes) {
    const std::map<std::string, std::string> labels{{"node", node},
                                                    {"pid", "7"},
                                                    {"tid", "8"},
                                                    {"fiber", number % 2 == 0 ? "even" : "odd"},
                                                    {"span_id", fmt::format("{}{}", node, number)}};
    return HeapWindow(kBegin + 10 * kSecond * number, 10 * kSecond,
                      {{"main", {kSecond, bytes}, labels}});
  }

  Agent b_{{.node = "b"}};
  Agent a_{{.node = "a"}, {b_.url()}};
};

TEST_F(HeapFleet, HasALevelThatAddsUpOverAgentsButNotOverTime) {
  for (const char* labels : {"", "&labels=none"}) {
    const Profile profile = a_.GetProfile(kBoth, labels);

    EXPECT_TRUE(profile.types.at(1).is_level);
    EXPECT_EQ(TotalOf(profile, 0), 24 * kSecond);
    EXPECT_EQ(TotalOf(profile, 1), 2500);
  }
}

TEST_F(HeapFleet, HasATimelineInWhichALevelHasNoRate) {
  const nlohmann::json json = a_.GetJson("timeline", kBoth, "&step=1m&labels=span_id&per_second=1");

  EXPECT_EQ(json["types"][1]["level"], true);
  ASSERT_EQ(json["series"].size(), 1U);
  EXPECT_EQ(json["series"][0]["points"], nlohmann::json({{kBegin + kMinute, kSecond / 5, 1500},
                                                         {kBoth.to_ns, kSecond / 5, 3500}}));
}

TEST_F(HeapFleet, ComparesLevelsWhateverTheLengthOfTheRanges) {
  const std::string before = Agent::Parameters({kBegin, kBegin + 20 * kSecond}, "before_");

  const nlohmann::json diff =
      a_.GetJson("diff", {kBegin + kMinute, kBoth.to_ns}, "&type=heap&per_second=1&" + before);

  EXPECT_EQ(diff["per_second"], false);
  EXPECT_EQ(diff["total"]["before"], 1500);
  EXPECT_EQ(diff["total"]["after"], 3500);
}

TEST_F(HeapFleet, SelectsByASpanOfAPeer) {
  const std::string selector = "&selector=span_id%3D%22b3%22";

  const Profile profile = a_.GetProfile(kBoth, selector);

  EXPECT_EQ(TotalOf(profile, 0), kSecond);
  EXPECT_EQ(profile.LabelValue(profile.samples.at(0), "span_id"), "b3");
  EXPECT_EQ(a_.GetJson("targets", kBoth, selector)["targets"][0]["cpu_seconds"], 1);
  EXPECT_EQ(a_.GetJson("report", kBoth, selector)["trust"]["blind_spots"][0]["kind"], "selection");
}

TEST_F(HeapFleet, ListsTargetsAndThreadsByLabelsOfTheirOwnScope) {
  const nlohmann::json targets = a_.GetJson("targets", kBoth)["targets"];
  ASSERT_EQ(targets.size(), 2U);
  EXPECT_EQ(targets[1]["labels"], nlohmann::json({{"node", "b"}}));
  EXPECT_EQ(a_.GetJson("threads", kBoth)["threads"].size(), 4U);
  EXPECT_THAT(a_.Get("timeline", kBoth).body, testing::Not(HasSubstr(R"("span_id":)")));
}

class CountingSource : public ProfileSource {
 public:
  absl::StatusOr<QueryResult> Merged(const ProfileQuery& /*query*/) override {
    ++readings;
    QueryResult result{.profile = MakeProfile({{"kept", {1, 0}, {{"thread", "a"}}}})};
    result.profile.omissions.downsampled = downsampled;
    return result;
  }
  absl::StatusOr<TimelineResult> Timeline(const ProfileQuery&, int64_t) override {
    return Failure("unused");
  }

  std::atomic<int> readings = 0;
  std::atomic<bool> downsampled = false;
};

TEST(HtmlProfile, IsReadAgainOnlyIfThatGivesMoreDetail) {
  CountingSource source;
  const std::unique_ptr<HttpServer> server = HttpServer::Bind({.host = "127.0.0.1"}).value();
  AddHistoryRoutes(*server, source);
  server->Start();
  const auto readings_for = [&](const std::string& selector) {
    const std::string url = server->url() + "/api/v1/profile?format=html&selector=" + selector;
    EXPECT_THAT(HttpClient().Send({.url = url}).value().body, HasSubstr(R"("names":["kept"])"));
    return source.readings.exchange(0);
  };

  EXPECT_EQ(readings_for("thread%3D%22a%22"), 1);
  source.downsampled = true;
  EXPECT_EQ(readings_for(""), 1);
  EXPECT_EQ(readings_for("thread%3D%22a%22"), 2);
}

}  // namespace
}  // namespace everflame::steady_fleet
