// Rates and comparisons go by the time that each agent really recorded.
#include "tests/unit/server/steady_fleet.h"
#include "userspace/analysis/diff/diff.h"

namespace everflame::steady_fleet {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr double kClose = 1e-3;

UnixRange Seconds(int64_t from, int64_t to) {
  return {kBegin + from * kSecond, kBegin + to * kSecond};
}

int64_t UpWithin(const AgentPlan& plan, UnixRange range) {
  int64_t ns = 0;
  for (const UnixRange up : plan.uptimes) {
    ns +=
        std::max<int64_t>(std::min(up.to_ns, range.to_ns) - std::max(up.from_ns, range.from_ns), 0);
  }
  return ns;
}

// One to three agents with windows, outages and budgets of their own. The first asks the others.
class SteadyWork : public testing::TestWithParam<uint32_t> {
 protected:
  void SetUp() override {
    const int64_t window_ns = std::array{7, 10, 45}[GetParam() % 3] * kSecond;
    horizon_ns_ = 240 * window_ns;
    const int64_t count = 1 + Below(3);
    for (int64_t i = 0; i < count; ++i) {
      AgentPlan plan{.node = fmt::format("node{}", i),
                     .cores = 0.14 * static_cast<double>(1 + 3 * i),
                     .window_ns = window_ns,
                     .max_bytes = Below(3) == 0 ? 8 << 20 : 20'000};
      for (int64_t at = Below(horizon_ns_ / 8); at < horizon_ns_;) {
        const int64_t end = at + window_ns + Below(horizon_ns_);
        plan.uptimes.push_back({kBegin + at, kBegin + std::min(end, horizon_ns_ + window_ns)});
        at = end + kSecond + Below(Below(2) == 0 ? window_ns : horizon_ns_ / 4);
      }
      plans_.push_back(plan);
    }
    std::vector<std::string> urls;
    for (const AgentPlan& plan : std::span(plans_).subspan(1)) {
      urls.push_back(peers_.emplace_back(std::make_unique<Agent>(plan))->url());
    }
    agent_ = std::make_unique<Agent>(plans_[0], urls);
  }

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  // From a second to all the time, with each order of size as likely.
  int64_t AnyLength() { return kSecond + Below(horizon_ns_ >> Below(9)); }
  UnixRange AnyRange(int64_t length_ns) {
    const int64_t from_ns = kBegin + Below(horizon_ns_) - length_ns / 4;
    return {from_ns, from_ns + length_ns};
  }

  const AgentPlan& PlanOf(const std::string& node) const {
    return *std::ranges::find(plans_, node, &AgentPlan::node);
  }

  std::mt19937_64 random_{GetParam()};
  int64_t horizon_ns_ = 0;
  std::vector<AgentPlan> plans_;
  std::vector<std::unique_ptr<Agent>> peers_;
  std::unique_ptr<Agent> agent_;
};

TEST_P(SteadyWork, HasOneRateInEveryStepAndNoneInAGap) {
  for (int round = 0; round < 20; ++round) {
    const UnixRange range = AnyRange(AnyLength());
    const int64_t step_ns = (1 + range.length_ns() / (1 + Below(60)) / kMillisecond) * kMillisecond;
    const std::string step = fmt::format("&step={}ms&labels=node", step_ns / kMillisecond);
    SCOPED_TRACE(Agent::Parameters(range) + step);

    const json rates = agent_->GetJson("timeline", range, step + "&per_second=true");
    std::map<std::pair<std::string, int64_t>, double> cores;
    for (const json& series : rates["series"]) {
      for (const json& point : series["points"]) {
        cores[{series["labels"]["node"], point[0]}] = point[1].get<double>() / 1e9;
      }
    }
    std::map<int64_t, int> agents;
    for (const json& each : rates["recorded"]) agents[each[0]] = each[2];
    for (int64_t end_ns = range.from_ns + step_ns; end_ns - step_ns < range.to_ns;
         end_ns += step_ns) {
      int seen = 0;
      for (const AgentPlan& plan : plans_) {
        const int64_t up_ns = UpWithin(plan, {end_ns - step_ns, std::min(end_ns, range.to_ns)});
        const auto found = cores.find({plan.node, end_ns});
        if (up_ns == 0 || up_ns > step_ns / 50) EXPECT_EQ(found != cores.end(), up_ns > 0);
        if (found == cores.end()) continue;
        EXPECT_NEAR(found->second, plan.cores, kClose * plan.cores);
        ++seen;
      }
      EXPECT_EQ(agents[end_ns], seen);
    }

    // The totals hold all that lies within the range, and nothing else.
    std::map<std::string, double> totals;
    for (const json timeline = agent_->GetJson("timeline", range, step);
         const json& series : timeline["series"]) {
      for (const json& point : series["points"])
        totals[series["labels"]["node"]] += point[1].get<double>();
    }
    for (const AgentPlan& plan : plans_) {
      EXPECT_NEAR(totals[plan.node], plan.cores * static_cast<double>(UpWithin(plan, range)), 1e4);
    }
  }
}

TEST_P(SteadyWork, HasThatRateInListsAndProfiles) {
  for (int round = 0; round < 20; ++round) {
    const UnixRange range = AnyRange(AnyLength());
    SCOPED_TRACE(Agent::Parameters(range));
    for (const char* list : {"targets", "threads"}) {
      for (const json answer = agent_->GetJson(list, range); const json& row : answer[list]) {
        const AgentPlan& plan = PlanOf(row["labels"]["node"]);
        const double seconds = ToSeconds(UpWithin(plan, range));
        EXPECT_NEAR(row["recorded_seconds"], seconds, 1e-6);
        EXPECT_NEAR(row["cpu_seconds"], plan.cores * seconds, 1e-5);
      }
    }
    const Profile profile = agent_->GetProfile(range);
    std::map<std::string, double> cores;
    for (const Profile::Sample& sample : profile.samples) {
      cores[profile.LabelValue(sample, "node")] +=
          ToSeconds(sample.values[0]) /
          ToSeconds(profile.RecordedNs(profile.label_sets[sample.labels]));
    }
    for (const auto& [node, used] : cores) EXPECT_NEAR(used, PlanOf(node).cores, 2 * kClose * used);
    EXPECT_LE(profile.duration_ns, range.length_ns());
    double seconds = 0;
    for (const AgentPlan& plan : plans_) seconds += plan.cores * ToSeconds(UpWithin(plan, range));
    EXPECT_NEAR(ToSeconds(TotalOf(profile, 0)), seconds, 1e-5);
  }
}

TEST_P(SteadyWork, IsTheSameInAnyTwoRanges) {
  int compared = 0;
  for (int round = 0; round < 40; ++round) {
    const bool per_second = round % 2 == 0;
    const UnixRange after = AnyRange(AnyLength());
    const UnixRange before = AnyRange(per_second ? AnyLength() : after.length_ns());
    const std::string more =
        fmt::format("&per_second={}{}", per_second,
                    round % 5 == 0 ? "" : "&" + Agent::Parameters(before, "before_"));
    const json diff = agent_->GetJson("diff", after, more);
    SCOPED_TRACE(Agent::Parameters(after) + more + diff.dump());
    if (diff.contains("error")) {
      EXPECT_THAT(diff["error"].get<std::string>(),
                  testing::ContainsRegex("nothing was recorded|too little|kept as one sum"));
      continue;
    }
    ++compared;
    EXPECT_NEAR(diff["total"]["after"], diff["total"]["before"],
                kClose * diff["total"]["before"].get<double>());
    EXPECT_EQ(diff["total"]["significant"], false);
    EXPECT_EQ(diff["changes"], json::array());
    EXPECT_EQ(diff["common_factor"], 1);
  }
  EXPECT_GE(compared, 20);
}

INSTANTIATE_TEST_SUITE_P(Seed, SteadyWork, testing::Range(0U, 9U));

TEST(RecordedTime, GrafanaGetsAFlatLineFromARollUpThatTheRangeCuts) {
  const Agent agent({.node = "a", .cores = 0.5, .uptimes = {Seconds(0, 7200)}, .max_bytes = 8000});
  const UnixRange range = Seconds(1234, 1334);
  ASSERT_GT(ParseTime(agent.Get("profile", range).Header("x-everflame-sampled-to"), 0).value(),
            range.to_ns + kMinute);

  const ClientResponse response =
      HttpClient()
          .Send({.method = "POST",
                 .url = agent.url() + "/querier.v1.QuerierService/SelectSeries",
                 .headers = {{"Content-Type", "application/json"}},
                 .body = json{{"profileTypeID", "process_cpu:cpu:nanoseconds:cpu:nanoseconds"},
                              {"start", range.from_ns / kMillisecond},
                              {"end", range.to_ns / kMillisecond},
                              {"step", 15}}
                             .dump()})
          .value();

  const json points = json::parse(response.body)["series"][0]["points"];
  ASSERT_EQ(points.size(), 7U) << response.body;
  for (const json& point : points) EXPECT_NEAR(point["value"], 7.5e9, 10);
}

TEST(RecordedTime, ANodeThatWasDownForHalfOfBeforeIsNoRegression) {
  const Agent peer({.node = "b", .cores = 2, .uptimes = {Seconds(0, 150), Seconds(300, 600)}});
  const Agent young({.node = "c", .cores = 3, .uptimes = {Seconds(300, 600)}});
  const Agent agent({.node = "a", .cores = 0.1, .uptimes = {Seconds(0, 600)}},
                    {peer.url(), young.url()});

  const json diff = agent.GetJson("diff", Seconds(300, 600));

  EXPECT_NEAR(diff["total"]["before"], 2.1 * 300e9, 1e3);
  EXPECT_NEAR(diff["total"]["after"], 2.1 * 300e9, 1e3);
  EXPECT_EQ(diff["changes"], json::array());
  EXPECT_THAT(diff["notes"].dump(), testing::AllOf(HasSubstr("recorded too little of one side: c."),
                                                   HasSubstr("their own recorded rate: b.")));
}

TEST(RecordedTime, ARealChangeOnSuchANodeIsStillFound) {
  const Agent peer({.node = "b",
                    .cores = 2,
                    .uptimes = {Seconds(0, 150), Seconds(300, 600)},
                    .doubles_at_ns = kBegin + 300 * kSecond});
  const Agent agent({.node = "a", .cores = 0.1, .uptimes = {Seconds(0, 600)}}, {peer.url()});

  const json changes = agent.GetJson("diff", Seconds(300, 600), "&per_second=true")["changes"];

  ASSERT_EQ(changes.size(), 1U) << changes;
  EXPECT_EQ(changes[0]["function"], "own2");
  EXPECT_NEAR(changes[0]["change"], 0.5e9, 1e3);
}

TEST(RecordedTime, OfOneNodeHasThatNodesGap) {
  const Agent peer({.node = "b", .cores = 2, .uptimes = {Seconds(0, 20), Seconds(40, 60)}});
  const Agent agent({.node = "a", .cores = 1, .uptimes = {Seconds(0, 60)}}, {peer.url()});

  const json timeline =
      agent.GetJson("timeline", Seconds(0, 60), "&step=10s&selector=node%3D%22b%22");

  EXPECT_EQ(timeline["recorded"].size(), 4U);
  EXPECT_EQ(timeline["recorded_seconds"], 40);
  EXPECT_EQ(timeline["agents"], 1);
  EXPECT_THAT(agent.Get("report", Seconds(0, 60)).body,
              HasSubstr("b recorded only 40.0 s of the 60.0 s"));
}

TEST(RecordedTime, IsNamedInAReportOverAGap) {
  const Agent agent({.node = "a", .cores = 1, .uptimes = {Seconds(0, 20), Seconds(40, 60)}});

  EXPECT_THAT(agent.Get("report", Seconds(0, 60)).body, HasSubstr("Only 40 s of the 60 s"));
  EXPECT_THAT(agent.Get("report", Seconds(25, 35)).body, HasSubstr("Nothing was recorded"));
}

TEST(RecordedTime, AComparisonOfNothingIsNoAnswer) {
  const Agent agent({.node = "a", .cores = 1, .uptimes = {Seconds(0, 60)}});

  EXPECT_EQ(agent.Get("diff", Seconds(30, 60), "&selector=proces%3D%22x%22").status, 404);
}

TEST(RecordedTime, AFileThatLacksAPeerIsNoImprovement) {
  auto peer =
      std::make_unique<Agent>(AgentPlan{.node = "b", .cores = 2, .uptimes = {Seconds(0, 60)}});
  const Agent agent({.node = "a", .cores = 1, .uptimes = {Seconds(0, 60)}}, {peer->url()});
  const Profile whole = agent.GetProfile(Seconds(0, 60));
  peer.reset();

  const Diff diff = CompareProfiles(whole, agent.GetProfile(Seconds(0, 60)), {}).value();

  EXPECT_EQ(diff.total.before, diff.total.after);
  EXPECT_THAT(diff.notes, testing::Contains(HasSubstr("AFTER is incomplete")));
}

TEST(RecordedTime, AWindowIsNeverComparedWithItself) {
  const Agent agent({.node = "a", .cores = 1, .uptimes = {Seconds(0, 60)}});

  EXPECT_THAT(agent.GetJson("diff", Seconds(27, 29))["notes"].dump(),
              HasSubstr("BEFORE is from 2026-03-01T00:00:18Z to 2026-03-01T00:00:20Z"));
  EXPECT_THAT(agent.Get("diff", Seconds(7, 9)).body, HasSubstr("nothing was recorded"));
  EXPECT_THAT(
      agent.Get("diff", Seconds(27, 29), "&" + Agent::Parameters(Seconds(21, 23), "before_")).body,
      HasSubstr("kept as one sum"));
}

TEST(RecordedTime, AgentsWithOneNodeNameKeepTheirOwnRowsAndTimes) {
  const Agent twin({.node = "a", .cores = 0.5, .uptimes = {Seconds(0, 20)}});
  const Agent agent({.node = "a", .cores = 1, .uptimes = {Seconds(0, 60)}}, {twin.url()});

  const json rows = agent.GetJson("threads", Seconds(0, 60))["threads"];

  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0]["recorded_seconds"], 60);
  EXPECT_EQ(rows[1]["recorded_seconds"], 20);
  EXPECT_EQ(rows[1]["labels"]["peer"], twin.url());
}

}  // namespace
}  // namespace everflame::steady_fleet
