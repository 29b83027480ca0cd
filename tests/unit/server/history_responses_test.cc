#include <gmock/gmock.h>

#include "userspace/api/target_lists.h"
#include "userspace/api/time_range.h"
#include "userspace/api/timeline_json.h"
#include "userspace/base/clock.h"

namespace everflame {
namespace {

constexpr int64_t kThreeTwelve = int64_t{1'772'334'720} * kSecond;

TEST(ParseTime, ReadsEachSpellingOfOneMoment) {
  for (const char* text : {"2026-03-01T03:12:00Z", "2026-03-01T04:12:00+01:00",
                           "2026-03-01T04:12:00 01:00", "1772334720", "1772334720.0", "now-5m"}) {
    EXPECT_EQ(ParseTime(text, kThreeTwelve + 300 * kSecond).value_or(0), kThreeTwelve) << text;
  }
  EXPECT_EQ(ParseTime(FormatTime(kThreeTwelve + 1), 0).value_or(0), kThreeTwelve + 1);
}

TEST(ParseTime, KeepsTheSignOfAFraction) {
  EXPECT_EQ(ParseTime("0.5", 0).value(), kSecond / 2);
  EXPECT_THAT(Message(ParseTime("-0.5", 0).status()), testing::HasSubstr("not between 1970"));
}

TEST(ParseTimeRange, RefusesWhatIsNoRange) {
  for (const char* from : {"yesterday", "1772334720000", "-1", "now-", "now", "now-367d", "1.-5",
                           "infinite-past", "2026-03-01"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ParseTimeRange(from, "", kThreeTwelve).status())) << from;
  }
  EXPECT_EQ(ParseTimeRange("", "", kThreeTwelve)->from_unix_ns, kThreeTwelve - 300 * kSecond);
}

TimelineResult OneThreadInTwoStates() {
  TimelineResult result{.missing_peers = {"http://b"}};
  result.timeline.types = {{"cpu", "nanoseconds"}, {"offcpu", "nanoseconds"}};
  Timeline::Labels labels{{"pid", "7"}, {"tid", "8"}, {"thread", "a\"\n"}, {"state", "running"}};
  result.timeline.series[labels][kThreeTwelve] = {kSecond / 2, 0};
  result.timeline.recorded[kThreeTwelve] = {5 * kSecond / 2, 1};
  labels["state"] = "lock";
  result.timeline.series[labels][kThreeTwelve] = {0, 2 * kSecond};
  return result;
}

TEST(TimelineJson, IsReadBackUnlessItIsMalformed) {
  const TimelineResult written = OneThreadInTwoStates();
  const std::string json = TimelineToJson(written);

  EXPECT_EQ(TimelineFromJson(json).value().timeline.series, written.timeline.series);
  EXPECT_EQ(TimelineFromJson(json).value().timeline.recorded, written.timeline.recorded);
  EXPECT_EQ(TimelineFromJson(json).value().missing_peers, written.missing_peers);
  EXPECT_FALSE(TimelineFromJson(json.substr(0, json.size() - 1)).ok());
  EXPECT_FALSE(TimelineFromJson("[]").ok());
}

absl::StatusOr<TimelineResult> TimelineWith(const std::string& value, const std::string& extra) {
  return TimelineFromJson(fmt::format(
      R"({{"from":null,"to":null,"missing_peers":[],"types":[{{"name":"cpu","unit":"count"}}],)"
      R"("recorded":[],"series":[{{"labels":{{}},"points":[[1,{}]]}}],"extra":{}}})",
      value, extra));
}

TEST(TimelineJson, HoldsOnlyWholeNumbersOf64Bits) {
  for (const int64_t value : {INT64_MIN, INT64_MAX}) {
    TimelineResult read = TimelineWith(std::to_string(value), "0").value();
    EXPECT_EQ(read.timeline.series[{}][1].at(0), value);
  }
  for (const char* value : {"1e300", "-1e300", "0.5", "9223372036854775808", "true"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(TimelineWith(value, "0").status())) << value;
  }
}

TEST(TimelineJson, MayHaveUnknownFieldsUnlessTheyNestTooDeeply) {
  EXPECT_TRUE(TimelineWith("1", std::string(31, '[') + std::string(31, ']')).ok());
  EXPECT_FALSE(TimelineWith("1", std::string(32, '[') + std::string(32, ']')).ok());
}

TEST(TargetLists, SumEachStateOfAThreadOrProcess) {
  const std::string times =
      R"("labels":{},"cpu_seconds":0.5,"offcpu_seconds":2,"state_seconds":{"lock":2,"running":0.5},)"
      R"("idle_state_seconds":{}}]})";

  EXPECT_THAT(ThreadsToJson(OneThreadInTwoStates()), testing::EndsWith(times));
  EXPECT_THAT(TargetsToJson(OneThreadInTwoStates()), testing::EndsWith(R"("threads":1,)" + times));
}

TEST(TargetLists, SayWhichPartOfEachStateIsIdle) {
  TimelineResult result;
  result.timeline.types = {{"offcpu", "nanoseconds"}};
  result.timeline.series[{{"tid", "8"}, {"state", "sleep"}, {"idle", "true"}}][1] = {kSecond};
  result.timeline.series[{{"tid", "8"}, {"state", "sleep"}, {"idle", "false"}}][1] = {2 * kSecond};

  EXPECT_THAT(
      ThreadsToJson(result),
      testing::EndsWith(R"("state_seconds":{"sleep":3},"idle_state_seconds":{"sleep":1}}]})"));
}

TEST(TargetLists, CountPooledThreadsOverTheRecordedTimeAndFlagThat) {
  TimelineResult result{.covered = {kThreeTwelve, kThreeTwelve + 100 * kSecond}};
  result.timeline.types = {{"offcpu", "nanoseconds"}};
  result.timeline.recorded[1] = {20 * kSecond, 1};
  // Of ten threads, two were single in the first of two windows.
  result.timeline.series[{{"pid", "7"}, {"tid", "8"}}][1] = {10 * kSecond};
  result.timeline.series[{{"pid", "7"}, {"tid", "9"}}][1] = {10 * kSecond};
  result.timeline.series[{{"pid", "7"}, {"thread", "worker-*"}}][1] = {180 * kSecond};

  EXPECT_THAT(TargetsToJson(result),
              testing::HasSubstr(R"("threads_estimated":true,"threads":10,)"));
}

TEST(TargetLists, SayHowMuchOfAThreadsNetworkTimeAwaitsConnections) {
  TimelineResult result;
  result.timeline.types = {{"cpu", "nanoseconds"}, {"offcpu", "nanoseconds"}};
  for (const char* call : {"accept4", "recvfrom"}) {
    const Timeline::Labels labels{{"tid", "8"}, {"state", "network"}, {"syscall", call}};
    result.timeline.series[labels][kThreeTwelve] = {0, 2 * kSecond};
  }

  EXPECT_THAT(ThreadsToJson(result), testing::HasSubstr(R"("accept_seconds":2,)"));
  EXPECT_THAT(ThreadsToJson(result), testing::HasSubstr(R"("state_seconds":{"network":4})"));
}

}  // namespace
}  // namespace everflame
