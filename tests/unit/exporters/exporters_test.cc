#include <gtest/gtest.h>

#include "exporters/prometheus/target_metrics.h"
#include "tests/unit/profile/test_profiles.h"
#include "userspace/base/clock.h"

namespace everflame {
namespace {

using Series = std::map<std::string, double>;

TestSample Running(const std::string& service, const std::string& function, int64_t seconds,
                   const std::string& tid = "1") {
  return {"main;" + function,
          {seconds * kSecond, 0},
          {{"service_name", service}, {"state", "running"}, {"activity", "app"}, {"tid", tid}}};
}

TestSample Sleeping(const std::string& syscall, int64_t seconds) {
  return {"main",
          {0, seconds * kSecond},
          {{"service_name", "a"}, {"state", "sleep"}, {"syscall", syscall}}};
}

void AddWindow(TargetMetrics& metrics, const std::vector<TestSample>& samples) {
  Profile window = MakeProfile(samples);
  window.duration_ns = 10 * kSecond;
  metrics.Consume(std::make_shared<const Profile>(std::move(window)));
}

// By their label values, joined with slashes.
Series SeriesOf(const TargetMetrics& metrics, const std::string& name) {
  Series all;
  ForEachSeries(metrics.snapshot()->text, [&](const ExposedSeries& series) {
    if (series.name != "everflame_" + name) return;
    std::string key;
    for (const auto& [label, value] : series.labels) key += (key.empty() ? "" : "/") + value;
    all[key] = series.value;
  });
  return all;
}

constexpr double kBounds[] = {0.001, 10};
constexpr RuntimeMetric kAllocated{"everflame_jvm_allocated_bytes_total"};
constexpr RuntimeMetric kHeapUsed{"everflame_jvm_heap_used_bytes", "", RuntimeMetric::Kind::kGauge};
constexpr RuntimeMetric kPauses{"everflame_jvm_gc_pause_seconds", "",
                                RuntimeMetric::Kind::kHistogram, kSecond, kBounds};

TEST(TargetMetrics, SumsTheJvmsOfAServiceAndLeavesOutWhatNoneCounts) {
  const std::map<std::string, std::string> labels = {{"service_name", "a"}};
  TargetMetrics metrics;
  metrics.AddUsage({{1, labels, {{&kAllocated, {10}}, {&kHeapUsed, {500}}}},
                    {1, labels, {{&kAllocated, {20}}, {&kHeapUsed, {100}}}},
                    {2, labels, {{&kPauses, {kMillisecond, 20 * kSecond}}, {&kHeapUsed, {7}}}}});
  AddWindow(metrics, {});

  EXPECT_EQ(SeriesOf(metrics, "jvm_heap_used_bytes"), (Series{{"a", 107}}));
  EXPECT_EQ(SeriesOf(metrics, "jvm_safepoints_total"), Series{});
  const std::string text = metrics.snapshot()->text;
  EXPECT_NE(text.find("le=\"0.001\"} 1\n"), std::string::npos) << text;
  EXPECT_NE(text.find("le=\"+Inf\"} 2\n"), std::string::npos) << text;

  AddWindow(metrics, {});
  EXPECT_EQ(SeriesOf(metrics, "jvm_allocated_bytes_total"), (Series{{"a", 30}}));
  EXPECT_EQ(SeriesOf(metrics, "jvm_heap_used_bytes"), Series{});
}

TEST(TargetMetrics, CountersAddUpWhileTheBusiestThreadIsTheLastWindows) {
  TargetMetrics metrics;
  AddWindow(metrics, {Running("a", "f", 9), Sleeping("pause", 1)});
  AddWindow(metrics, {Running("a", "f", 2), Running("a", "g", 3), Running("a", "f", 4, "2")});

  EXPECT_EQ(SeriesOf(metrics, "thread_state_seconds_total"),
            (Series{{"a/running", 18}, {"a/sleep", 1}}));
  EXPECT_EQ(SeriesOf(metrics, "cpu_seconds_total"), (Series{{"a/app", 18}}));
  EXPECT_EQ(SeriesOf(metrics, "function_cpu_seconds_total"), (Series{{"a/f", 15}, {"a/g", 3}}));
  EXPECT_DOUBLE_EQ(SeriesOf(metrics, "busiest_thread_cpu_ratio")["a"], 0.5);
}

TEST(TargetMetrics, SumsTargetsAndSyscallsBeyondTheLimits) {
  TargetMetrics metrics({.targets = 1, .syscalls = 1});
  AddWindow(metrics, {Running("a", "f", 1), Running("b", "f", 2), Running("c", "f", 4),
                      Sleeping("pause", 1), Sleeping("nanosleep", 5), Sleeping("poll", 2)});

  EXPECT_EQ(SeriesOf(metrics, "cpu_seconds_total"), (Series{{"a/app", 1}, {"[other]/app", 6}}));
  EXPECT_EQ(SeriesOf(metrics, "syscall_seconds_total"),
            (Series{{"a/nanosleep", 5}, {"a/[other]", 3}}));
}

TEST(TargetMetrics, AFunctionKeepsItsPlaceUntilAnotherOutweighsItsRecentPast) {
  TargetMetrics metrics({.functions = 1});
  AddWindow(metrics, {Running("a", "old", 8), Running("a", "new", 1)});
  AddWindow(metrics, {Running("a", "new", 2)});
  EXPECT_EQ(SeriesOf(metrics, "function_cpu_seconds_total"), (Series{{"a/old", 8}}));
  AddWindow(metrics, {Running("a", "new", 9)});
  EXPECT_EQ(SeriesOf(metrics, "function_cpu_seconds_total"), (Series{{"a/new", 9}}));
}

TEST(TargetMetrics, ASilentTargetExpiresAndFreesItsPlace) {
  TargetMetrics metrics({.targets = 1, .expiry_ns = 15 * kSecond});
  AddWindow(metrics, {Running("a", "f", 1)});
  AddWindow(metrics, {});
  EXPECT_EQ(SeriesOf(metrics, "cpu_seconds_total"), (Series{{"a/app", 1}}));
  AddWindow(metrics, {});
  AddWindow(metrics, {Running("b", "f", 2)});
  EXPECT_EQ(SeriesOf(metrics, "cpu_seconds_total"), (Series{{"b/app", 2}}));
}

TEST(TargetMetrics, PassingNamesMakeWayForAServiceThatStartsLater) {
  TargetMetrics metrics({.targets = 4});
  for (int window = 0; window < 5; ++window) {
    std::vector<TestSample> samples = {Running("old", "f", 1)};
    for (int i = 0; i < 10; ++i)
      samples.push_back(Running(fmt::format("p{}-{}", window, i), "f", 1));
    if (window >= 2) samples.push_back(Running("service", "f", 10));
    AddWindow(metrics, samples);
  }

  Series cpu = SeriesOf(metrics, "cpu_seconds_total");
  EXPECT_EQ(cpu.size(), 5);
  EXPECT_EQ(cpu["service/app"], 30);
}

TEST(TargetMetrics, EvictsTheTargetThatHasBeenIdleLongest) {
  TargetMetrics metrics({.targets = 2});
  for (const char* service : {"b", "a", "c"}) AddWindow(metrics, {Running(service, "f", 1)});

  EXPECT_EQ(SeriesOf(metrics, "cpu_seconds_total"), (Series{{"a/app", 1}, {"c/app", 1}}));
  EXPECT_EQ(SeriesOf(metrics, "evicted_targets_total"), (Series{{"", 1}}));
}

TEST(TargetMetrics, ASyscallFromStartUpMakesWayForABusierOne) {
  TargetMetrics metrics({.syscalls = 1});
  AddWindow(metrics, {Sleeping("execve", 1)});
  AddWindow(metrics, {Sleeping("poll", 9)});
  EXPECT_EQ(SeriesOf(metrics, "syscall_seconds_total"), (Series{{"a/poll", 9}}));
}

TEST(TargetMetrics, LongNamesThatBeginAlikeShareOneValidSeries) {
  const std::string start(199, 'x');
  TargetMetrics metrics;
  AddWindow(metrics, {Running("a", start + "é1", 1), Running("a", start + "é2", 2)});
  EXPECT_EQ(SeriesOf(metrics, "function_cpu_seconds_total"), (Series{{"a/" + start, 3}}));
}

TEST(TargetMetrics, ANameCannotDriveATerminalOrGiveOneSeriesTwice) {
  TargetMetrics metrics;
  AddWindow(metrics, {Running("a\x1b", "f\r\u009b", 1), Running(R"(a\x1b)", R"(f\x0d\u009b)", 2)});
  EXPECT_EQ(SeriesOf(metrics, "function_cpu_seconds_total"), (Series{{R"(a\x1b/f\x0d\u009b)", 3}}));

  metrics.AddUsage({{1, {{"service_name", "j\x1b"}}, {{&kHeapUsed, {5}}}}});
  AddWindow(metrics, {});
  EXPECT_EQ(metrics.snapshot()->text.find_first_of("\x1b\r"), std::string::npos);
}

TEST(TargetMetrics, ANameCannotForgeASeries) {
  TargetMetrics metrics;
  AddWindow(metrics, {Running("x\"} 1\nup{\\", "f", 1)});
  EXPECT_THAT(metrics.snapshot()->text, testing::HasSubstr(R"(service_name="x\"} 1\nup{\\")"));
  EXPECT_EQ(SeriesOf(metrics, "cpu_seconds_total"), (Series{{"x\"} 1\nup{\\/app", 1}}));
}

}  // namespace
}  // namespace everflame
