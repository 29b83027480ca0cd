// A recorded run goes through the collector with one more runtime, and on to every output.
#include "tests/seams/toy_runtime.h"

#include <numeric>

#include "tests/replay/support/adapter.h"
#include "tests/replay/support/case_file.h"
#include "tests/unit/exporters/pushed_profiles.h"
#include "tests/unit/server/steady_fleet.h"
#include "userspace/profile/merge.h"

namespace everflame::toy {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;
using testing::Not;

int64_t Total(const Profile& profile, std::string_view type) {
  return TotalOf(profile, profile.FindType(type).value());
}

Profile Select(const Profile& profile, const std::string& selector) {
  ProfileMerger merger;
  EXPECT_TRUE(merger.Add(profile, Selector::Parse(selector).value()).ok());
  return std::move(merger).Build();
}

std::set<std::string> ValuesOf(const Profile& profile, std::string_view label) {
  std::set<std::string> values;
  for (const Profile::Sample& sample : profile.samples)
    values.insert(profile.LabelValue(sample, label));
  values.erase("");
  return values;
}

class ToyRuntime : public testing::Test {
 protected:
  RuntimeTypes AllRuntimes() const {
    RuntimeTypes all = BuiltinRuntimes();
    all.push_back(&type_);
    return all;
  }

  // The toy holds its heap from its exec to its exit, which is a small part of the recording.
  int64_t MeanLiveBytes() const {
    std::map<replay::pb::Record::Kind, int64_t> times_ns;
    for (const replay::pb::Event& event : case_.events()) {
      const replay::pb::Record& record = event.record();
      if (record.thread().process_name() == "mixed")
        times_ns[record.kind()] = static_cast<int64_t>(record.time_ns());
    }
    const int64_t lived_ns =
        times_ns.at(replay::pb::Record::EXIT) - times_ns.at(replay::pb::Record::EXEC);
    return std::llround(kHeapBytes * ToSeconds(lived_ns) / ToSeconds(window_.duration_ns));
  }

  Truth truth_;
  const Type type_{truth_};
  const replay::pb::Case case_ = replay::LoadCase(EVERFLAME_CASES "/native.case.xz").value();
  const replay::Result result_ = replay::Replay(case_, AllRuntimes());
  const Profile& window_ = result_.profile;
};

TEST_F(ToyRuntime, NamesItsProcessThreadsAndFramesAndNoOthers) {
  const Profile toy = Select(window_, R"(runtime="toy")");

  EXPECT_THAT(ValuesOf(toy, "process"), ElementsAre("mixed"));
  EXPECT_THAT(ValuesOf(toy, "service_name"), ElementsAre("toy_shop"));
  EXPECT_THAT(ValuesOf(toy, "thread"), ElementsAre("a name longer than the kernel keeps"));
  EXPECT_THAT(Select(window_, R"(runtime!="toy")").strings, Not(Contains("Basket.price")));
  size_t interpreted = 0;
  for (const Profile::Stack& stack : toy.stacks) {
    const auto native = std::ranges::find(stack, kInterpreter, [&](Profile::Id id) {
      const Profile::Id mapping = toy.locations[id].mapping;
      return mapping == Profile::kNoMapping ? "" : toy.strings[toy.mappings[mapping].path];
    });
    if (stack.end() - native <= 1) continue;  // None, or only _start.
    ASSERT_NE(native, stack.begin());
    const Profile::Line& line = toy.locations[native[-1]].lines.at(0);
    EXPECT_EQ(toy.FunctionName(line), "Basket.price");
    EXPECT_EQ(line.number, 7);
    ++interpreted;
  }
  EXPECT_GT(interpreted, 10U);
}

TEST_F(ToyRuntime, ReportsItsOwnMetric) {
  const auto& readings =
      result_.usage.at({{"service_name", "toy_shop"}}).at("everflame_toy_spans_total");

  EXPECT_EQ(std::reduce(readings.begin(), readings.end()), truth_.spans);
}

TEST_F(ToyRuntime, KeepsItsLevelAndItsSpansInPprof) {
  const Profile file = DecodePprof(Gunzip(EncodePprof(window_), 1 << 30).value()).value();

  ASSERT_GT(truth_.reports, 1);
  EXPECT_EQ(file.types.at(file.FindType(kLiveBytes).value()), type_.SampleTypes({}).at(0));
  EXPECT_NEAR(Total(file, kLiveBytes), MeanLiveBytes(), kHeapBytes * 1e-4);
  EXPECT_EQ(file.label_types, type_.LabelTypes());
  ASSERT_GT(truth_.spans, 50);
  EXPECT_EQ(ValuesOf(file, kSpan).size(), truth_.spans);
  EXPECT_EQ(Total(Select(file, R"(span_id!="")"), "samples"), truth_.spans);
}

TEST_F(ToyRuntime, ComesOutOfTheHistoryAndTheApiWithoutSummingItsLevel) {
  constexpr int kWindows = 20;  // Enough for roll-ups.
  steady_fleet::Agent agent({.node = "a"});
  Profile window = window_;
  window.duration_ns = 10 * kSecond;
  for (int i = 0; i < kWindows; ++i) {
    window.start_unix_ns = steady_fleet::kBegin + i * window.duration_ns;
    agent.Append(window);
  }
  const UnixRange all{steady_fleet::kBegin, steady_fleet::kBegin + kWindows * window.duration_ns};

  const Profile sum = agent.GetProfile(all);
  EXPECT_EQ(Total(sum, "cpu"), kWindows * Total(window, "cpu"));
  EXPECT_EQ(Total(sum, kLiveBytes), Total(window, kLiveBytes));
  EXPECT_THAT(sum.strings, Contains("Basket.price"));
  EXPECT_EQ(Total(agent.GetProfile(all, "&selector=span_id%3D%22span3%22"), "samples"), kWindows);
  for (const char* route : {"targets", "threads", "timeline"}) {
    const ClientResponse response = agent.Get(route, all);
    EXPECT_EQ(response.status, 200);
    EXPECT_THAT(response.body, Not(HasSubstr("span3"))) << route;
  }
  EXPECT_THAT(agent.Get("targets", all).body, HasSubstr("toy_shop"));
  EXPECT_EQ(agent.GetJson("threads", all, "&selector=runtime%3D%22toy%22")["threads"].size(), 1U);
}

TEST_F(ToyRuntime, ReachesEachStoreAsASnapshotAndWithoutASeriesForEachSpan) {
  for (const Protocol& store : {PyroscopeProtocol({}), ParcaProtocol({}), OtlpProtocol({})}) {
    SCOPED_TRACE(store.name);
    int64_t cpu_ns = 0;
    std::vector<int64_t> levels;
    for (const auto& [labels, profile] : Pushed(store, window_)) {
      EXPECT_THAT(labels, Not(Contains(Key(std::string(kSpan)))));
      EXPECT_THAT(profile.LabelKeys(), Not(Contains(kSpan)));
      if (profile.types[0].name == "cpu") cpu_ns += TotalOf(profile, 0);
      if (profile.types[0].name == "samples") cpu_ns += TotalOf(profile, 0) * profile.period;
      if (profile.types[0].name != kLiveBytes) continue;
      levels.push_back(TotalOf(profile, 0));
      EXPECT_EQ(profile.types[0].unit, "bytes");
      EXPECT_EQ(profile.duration_ns, 0);
    }
    // OTLP has whole periods for each service.
    const int64_t rounding_ns =
        store.name == "otlp" ? std::ssize(ValuesOf(window_, "service_name")) * window_.period : 0;
    EXPECT_NEAR(cpu_ns, Total(window_, "cpu"), rounding_ns);
    EXPECT_THAT(levels, ElementsAre(Total(window_, kLiveBytes)));
  }
}

}  // namespace
}  // namespace everflame::toy
