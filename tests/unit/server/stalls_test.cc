// Stalls in the history, through the real routes.
#include "tests/unit/report/stall_scene.h"
#include "tests/unit/server/steady_fleet.h"
#include "userspace/analysis/report/report.h"
#include "userspace/history/bounded_sum.h"
#include "userspace/profile/time/longest_waits.h"

namespace everflame::steady_fleet {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// As the collector hands it over. Its one worker takes brief naps.
Profile WindowWith(int number, std::vector<TimedSample> samples, const std::string& node) {
  samples.push_back({"serve;nap", "offcpu", OfThread(1, "sleep"), {Wait(0, 9000)}});
  for (TimedSample& sample : samples) sample.labels["node"] = node;
  Profile window = Marked(samples, 10);
  window.samples.back().moments.clear();
  window.start_unix_ns += 10 * kSecond * number;
  for (Profile::Sample& sample : window.samples) {
    for (Profile::Moment& moment : sample.moments) moment.start_unix_ns += 10 * kSecond * number;
  }
  KeepLongestWaits(window);
  return window;
}

void Fill(Agent& agent, const std::string& node, int windows, int stalled, double stall_ms) {
  for (int i = 0; i < windows; ++i) {
    agent.Append(WindowWith(
        i, i == stalled ? HeldLock(Wait(2500, stall_ms)) : std::vector<TimedSample>(), node));
  }
}

// Seconds from the beginning.
std::vector<double> Marks(const Agent& agent, UnixRange range, const std::string& more = "") {
  std::vector<double> starts;
  const nlohmann::json timeline = agent.GetJson("timeline", range, more);
  for (const nlohmann::json& mark : timeline.at("stalls")) {
    starts.push_back(mark.at("start_unix_seconds").get<double>() - ToSeconds(kBegin));
  }
  return starts;
}

TEST(StallsInHistory, AreMarksAndFindingsAcrossPeers) {
  Agent far({.node = "far"});
  Agent near({.node = "near"}, {far.url()});
  Fill(near, "near", 30, 3, 300);
  Fill(far, "far", 30, 20, 450);
  const UnixRange all{kBegin, kBegin + 5 * kMinute};

  EXPECT_EQ(near.GetJson("timeline", all, "&labels=none").at("stalls").at(0), R"({
    "start_unix_seconds": 1772323402.5, "seconds": 0.45, "pid": 7, "thread": "worker-1",
    "process": "shop", "service_name": "shop", "state": "lock", "function": "take",
    "selector": "{node=\"far\",process=\"shop\",pid=\"7\",state=\"lock\"}"})"_json);
  EXPECT_THAT(Marks(near, all), ElementsAre(202.5, 32.5));
  EXPECT_THAT(Marks(near, all, "&selector=node=%22near%22"), ElementsAre(32.5));
  EXPECT_THAT(Marks(near, all, "&selector=thread=%22other%22"), IsEmpty());
  EXPECT_THAT(Marks(near, {kBegin + 31 * kSecond, kBegin + 35 * kSecond}), ElementsAre(32.5));
  EXPECT_THAT(Marks(near, {kBegin + 33 * kSecond, kBegin + 99 * kSecond}), IsEmpty());
  const nlohmann::json finding = near.GetJson("report", all).at("findings").at(0);
  EXPECT_EQ(finding.at("node"), "far");
  EXPECT_EQ(finding.at("holder").at("stack"), R"(["fetch", "reload"])"_json);
}

TEST(StallsInHistory, OutliveTheirWindow) {
  Agent agent({.node = "a", .max_bytes = 12 << 10});
  Fill(agent, "a", 200, 3, 300);
  const UnixRange own_window{kBegin + 30 * kSecond, kBegin + 40 * kSecond};
  ASSERT_THAT(agent.GetProfile(own_window).comments,
              testing::Contains(testing::HasSubstr("kept only as one sum")));

  EXPECT_THAT(Marks(agent, own_window), ElementsAre(32.5));
  const nlohmann::json finding =
      agent.GetJson("report", {kBegin, kBegin + 40 * kMinute}).at("findings").at(0);
  EXPECT_EQ(finding.at("longest_seconds"), 0.3);
  EXPECT_EQ(finding.at("holder").at("thread"), "reloader");
}

TEST(StallsInHistory, AreWholeIfALockTimesOutAtTheEndOfAWindow) {
  Agent agent({.node = "a"});
  agent.Append(WindowWith(
      0, {{"serve;take", "offcpu", OfThread(1, "lock", {{"waker", "[timer]"}}), {Wait(9900, 64)}}},
      "a"));
  agent.Append(WindowWith(1, HeldLock(Wait(-35, 235)), "a"));

  const nlohmann::json report = agent.GetJson("report", {kBegin, kBegin + kMinute});

  EXPECT_EQ(report.at("findings").at(0).at("longest_seconds"), 0.3);
}

// Each has longer waits than the shop's, at a place of its own.
std::vector<TimedSample> WithCrowd(std::vector<TimedSample> samples) {
  for (int i = 0; i < 3000; ++i) {
    samples.push_back({fmt::format("crawl;site{};get", i) + std::to_string(i),
                       "offcpu",
                       OfThread(100 + i, "lock", {{"service_name", "crawler"}, {"pid", "8"}}),
                       {Wait(i, 2000)}});
  }
  return samples;
}

TEST(StallsInHistory, StayWholeWhenAnotherServiceFillsTheWindow) {
  // The culprits come long before their wait.
  std::vector<TimedSample> samples = WithCrowd(HeldLock(Wait(2500, 300)));
  std::swap(samples.front(), samples.back());
  const Profile window = WindowWith(0, samples, "a");
  EXPECT_EQ(std::ranges::count_if(window.samples, IsDated), kEpisodesInWindow + 2);

  BoundedSum sum(window.types, {.bytes = 128 << 10, .label_sets = 16});
  sum.Add(window);
  const Profile small = std::move(sum).BuildWithinLimit();

  EXPECT_LE(HeldBytes(small), 128 << 10);
  EXPECT_EQ(TotalOf(small, 1), TotalOf(window, 1));
  const Report report = MakeReport(small, *Selector::Parse(R"(service_name="shop")"));
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].thread, "worker-1");
  EXPECT_THAT(report.findings[0].stack, ElementsAre("take", "serve"));
  EXPECT_THAT(report.findings[0].holders.at(0).stack, ElementsAre("fetch", "reload"));
}

}  // namespace
}  // namespace everflame::steady_fleet
