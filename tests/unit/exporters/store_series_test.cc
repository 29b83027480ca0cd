// What the stores get of sample types and labels, those that the schema lacks included.
#include "tests/unit/exporters/pushed_profiles.h"
#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/idle.h"

namespace everflame::store_series_test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Key;
using testing::Not;
using testing::Pair;
using LabelType = Profile::LabelType;

const Profile::ValueType kQueued{"queued-jobs", "jobs", /*is_level=*/true};

Profile Window(const std::vector<TestSample>& samples, std::vector<Profile::ValueType> types) {
  Profile window = MakeProfile(samples, std::move(types));
  window.start_unix_ns = 100 * kSecond;
  window.duration_ns = 10 * kSecond;
  return window;
}

class EveryStore : public testing::TestWithParam<Protocol> {
 protected:
  static PushedProfiles Push(const Profile& window) { return Pushed(GetParam(), window); }
};

INSTANTIATE_TEST_SUITE_P(Push, EveryStore,
                         testing::Values(PyroscopeProtocol({}), ParcaProtocol({}),
                                         OtlpProtocol({})),
                         [](const auto& test) { return test.param.name; });

TEST_P(EveryStore, GetsADeclaredSumAsADeltaWithItsOwnUnit) {
  const PushedProfiles pushed = Push(Window({{"main;pay", {7}}}, {{"toy.calls", "calls"}}));

  ASSERT_EQ(pushed.size(), 1);
  const auto& [labels, profile] = pushed[0];
  EXPECT_EQ(profile.types[0].name, "toy_calls");
  EXPECT_EQ(profile.types[0].unit, "calls");
  EXPECT_EQ(GetParam().name == "otlp" ? profile.period_type.name : labels.at("__name__"),
            "toy_calls");
  EXPECT_EQ(profile.duration_ns, 10 * kSecond);
  EXPECT_EQ(TotalOf(profile, 0), 7);
}

TEST_P(EveryStore, GetsALevelAsASnapshot) {
  const PushedProfiles pushed = Push(Window({{"main;a", {7}}, {"main;b", {2}}}, {kQueued}));

  ASSERT_EQ(pushed.size(), 1);
  const auto& [labels, profile] = pushed[0];
  EXPECT_EQ(profile.types[0].name, "queued_jobs");
  EXPECT_EQ(profile.types[0].unit, "jobs");
  EXPECT_EQ(profile.start_unix_ns, 100 * kSecond);
  EXPECT_EQ(profile.duration_ns, 0);
  EXPECT_EQ(TotalOf(profile, 0), 9);
  if (GetParam().name == "pyroscope") {
    EXPECT_EQ(labels.at("__delta__"), "false");
  }
}

TEST_P(EveryStore, GetsALevelThatIsTooLargeWholeButWithFewerStacks) {
  std::vector<TestSample> samples;
  for (int64_t i = 1; i <= 1000; ++i) samples.push_back({fmt::format("main;f{}", i), {i}});
  Payloads payloads = GetParam().encode(Window(samples, {kQueued}), 10'000);
  ASSERT_EQ(payloads.size(), 1);
  EXPECT_LE(payloads[0]->plain_bytes(), 10'000);
  EXPECT_THAT(ReadPayloads(GetParam(), payloads)[0].profile.strings, Contains("f1000"));

  // The store goes on refusing it.
  for (int divisions = 0; !payloads.empty(); payloads = payloads[0]->Divide()) {
    ASSERT_LT(++divisions, 12);
    const PushedProfiles pushed = ReadPayloads(GetParam(), payloads);
    ASSERT_EQ(pushed.size(), 1);
    EXPECT_EQ(TotalOf(pushed[0].profile, 0), 500'500);
    EXPECT_THAT(pushed[0].profile.strings, Contains("[truncated]"));
  }
}

TEST_P(EveryStore, GetsNoTypeThatItCanDerive) {
  const Profile window =
      Window({{"main", {1, 5}}}, {{"samples", "count"}, {"wall", "nanoseconds"}});

  EXPECT_TRUE(Push(window).empty());
}

TEST_P(EveryStore, HasSeriesOnlyForTheLabelsOfATargetThatHaveFewValues) {
  const auto sample = [](const std::string& id, const char* shard) {
    return TestSample{
        "main", {0, 5}, {{"span_id", id}, {"deploy", id}, {"fiber", id}, {"shard", shard}}};
  };
  Profile window =
      Window({sample("x", "east"), sample("y", "east"), sample("z", "west")}, CpuAndOffCpu());
  window.label_types = {{"span_id", LabelType::Scope::kSample, LabelType::Cardinality::kHigh},
                        {"deploy", LabelType::Scope::kTarget, LabelType::Cardinality::kHigh},
                        {"fiber", LabelType::Scope::kThread, LabelType::Cardinality::kLow}};

  std::map<std::string, int64_t> totals;
  for (const auto& [labels, profile] : Push(window)) {
    EXPECT_TRUE(totals.emplace(labels.at("shard"), TotalOf(profile, 0)).second);
    for (const LabelType& type : window.label_types) {
      EXPECT_THAT(labels, Not(Contains(Key(type.name))));
    }
    EXPECT_THAT(profile.LabelKeys(), testing::IsEmpty());  // Pyroscope makes series of these too.
  }
  EXPECT_THAT(totals, ElementsAre(Pair("east", 10), Pair("west", 5)));
}

TEST_P(EveryStore, HasNoSeriesForTheLabelIdle) {
  Profile window = Window({{"tick", {0, 5}, {{"service_name", "shop"}, {"state", "sleep"}}},
                           {"pay", {0, 7}, {{"service_name", "shop"}, {"state", "lock"}}}},
                          CpuAndOffCpu());
  MarkIdle(window);

  const PushedProfiles pushed = Push(window);
  ASSERT_EQ(pushed.size(), 2);  // One for each state.
  for (const auto& [labels, profile] : pushed) {
    EXPECT_THAT(labels, Not(Contains(Key("idle"))));
    const bool on_series = GetParam().name == "parca";
    using Keys = std::vector<std::string_view>;
    EXPECT_EQ(labels.contains("state"), on_series);
    EXPECT_EQ(profile.LabelKeys(), on_series ? Keys{} : Keys{"state"});
  }
}

TEST(Otlp, KeepsCpuTimeThatIsNoWholeNumberOfPeriods) {
  for (const int64_t cpu_ns : {3 * kMillisecond, 70 * kMillisecond}) {
    Profile window = Window({{"main", {cpu_ns, 0}}}, CpuAndOffCpu());
    window.period = 50 * kMillisecond;

    const Profile pushed = Pushed(OtlpProtocol({}), window).at(0).profile;
    EXPECT_EQ(TotalOf(pushed, 0), 1);
    EXPECT_EQ(pushed.period, cpu_ns);
  }
}

}  // namespace
}  // namespace everflame::store_series_test
