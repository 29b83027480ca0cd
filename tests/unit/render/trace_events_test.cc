#include "userspace/render/trace_events.h"

#include <nlohmann/json.hpp>

#include "tests/unit/profile/timed_profiles.h"
#include "userspace/render/format.h"

namespace everflame {
namespace {

using testing::ElementsAre;

std::map<std::string, std::string> On(const std::string& tid, const std::string& state,
                                      std::map<std::string, std::string> labels = {}) {
  labels.insert(
      {{"pid", "7"}, {"process", "shop"}, {"tid", tid}, {"thread", "t" + tid}, {"state", state}});
  return labels;
}

nlohmann::json Events(const Profile& profile) {
  return nlohmann::json::parse(RenderTraceEvents(profile)).at("traceEvents");
}

// Times are in milliseconds.
std::vector<std::string> Slices(const nlohmann::json& events, int tid) {
  std::vector<std::string> slices;
  for (const nlohmann::json& event : events) {
    if (event["ph"] != "X" || event["tid"] != tid) continue;
    slices.push_back(fmt::format("{} {:.0f}+{:.0f}", event["name"].get<std::string>(),
                                 event["ts"].get<double>() / 1e3,
                                 event["dur"].get<double>() / 1e3));
  }
  return slices;
}

TEST(TraceEvents, NestStacksInStatesAndLeadFromTheWaker) {
  const nlohmann::json events = Events(
      MakeRecording({{"main;parse", "cpu", On("8", "running"), Ticks(0, 30)},
                     {"main;price", "cpu", On("8", "running"), Ticks(30, 50)},
                     {"main;take", "offcpu", On("8", "lock"), {Wait(50, 100)}},
                     {"main;take", "offcpu", On("8", "lock", {{"waker", "t9"}}), {Wait(150, 200)}},
                     {"save;give",
                      "wakeup",
                      On("9", "running", {{"waiter", "t8"}, {"waiter_pid", "7"}}),
                      {Wait(50, 300)}}},
                    1));

  EXPECT_THAT(Slices(events, 8),
              ElementsAre("running 0+50", "main 0+50", "parse 0+30", "price 30+20", "lock 50+300",
                          "main 50+300", "take 50+300", "woken 350+0"));
  EXPECT_THAT(Slices(events, 9), ElementsAre("wakes 350+0"));
  std::map<std::string, nlohmann::json> by_name;
  for (const nlohmann::json& event : events) by_name[event["name"]] = event;
  EXPECT_EQ(by_name["lock"]["args"]["waker"], "t9");
  EXPECT_EQ(by_name["wakes"]["bind_id"], by_name["woken"]["bind_id"]);
  EXPECT_EQ(by_name["woken"]["args"]["waker_function"], "give");
  EXPECT_EQ(by_name["process_name"]["args"]["name"], "shop");
}

TEST(TraceEvents, KeepNodesWithTheSameIdsApart) {
  std::set<std::pair<int, int>> tracks;
  for (const nlohmann::json& event :
       Events(MakeRecording({{"main", "cpu", On("8", "running", {{"node", "a"}}), Ticks(0, 30)},
                             {"main", "cpu", On("8", "running", {{"node", "b"}}), Ticks(0, 30)}},
                            1))) {
    tracks.emplace(event["pid"], event["tid"]);
  }

  ASSERT_EQ(tracks.size(), 2);
  EXPECT_NE(tracks.begin()->first, tracks.rbegin()->first);
}

TEST(TraceEvents, NeedMoments) {
  EXPECT_THAT(Message(CheckFormat(FormatOfPath("a.trace.json").value(), RandomProfile(1))),
              testing::HasSubstr("does not say when"));
}

}  // namespace
}  // namespace everflame
