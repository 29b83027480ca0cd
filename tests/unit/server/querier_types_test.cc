// What Grafana gets of sample types and labels that the schema lacks, from a real history.
#include <nlohmann/json.hpp>

#include "tests/unit/profile/test_profiles.h"
#include "userspace/agent/history_source.h"
#include "userspace/api/grafana/routes.h"
#include "userspace/history/store.h"

namespace everflame::querier_types_test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t kBeginMs = 1'772'323'200'000;
constexpr const char* kCalls = "toy_calls:toy_calls:calls::";
constexpr const char* kQueued = "queued_jobs:queued_jobs:jobs::";

// Five windows of ten seconds. In each, two spans make 3 calls and keep 100 jobs queued.
class DeclaredTypes : public testing::Test {
 protected:
  DeclaredTypes() {
    for (int64_t i = 0; i < 5; ++i) {
      Profile window = MakeProfile({{"main;a", {1, 30}, {{"span_id", fmt::format("a{}", i)}}},
                                    {"main;b", {2, 70}, {{"span_id", fmt::format("b{}", i)}}}},
                                   types_);
      window.label_types = {
          {"span_id", Profile::LabelType::Scope::kSample, Profile::LabelType::Cardinality::kHigh}};
      window.start_unix_ns = kBeginMs * kMillisecond + i * 10 * kSecond;
      window.duration_ns = 10 * kSecond;
      store_->Append(window, {window.start_unix_ns + window.duration_ns, (i + 1) * 10 * kSecond});
    }
  }

  json Call(const char* method, json request = {}) {
    request["start"] = kBeginMs;
    request["end"] = kBeginMs + 60'000;
    const HttpRequest http{.headers = {{"content-type", "application/json"}},
                           .body = request.dump()};
    return json::parse(CallQuerier(method, http, source_).body);
  }

  // Of all series, in steps of twenty seconds.
  std::vector<double> Points(const char* type, const std::vector<std::string>& group_by = {}) {
    const json response =
        Call("SelectSeries", {{"profileTypeID", type}, {"step", 20}, {"groupBy", group_by}});
    std::vector<double> values;
    for (const json& series : response.at("series")) {
      for (const json& point : series.at("points")) values.push_back(point.at("value"));
    }
    return values;
  }

  const std::vector<Profile::ValueType> types_{{"toy.calls", "calls"},
                                               {"queued_jobs", "jobs", /*is_level=*/true}};
  const std::unique_ptr<HistoryStore> store_ =
      HistoryStore::Open({.max_memory_bytes = 8 << 20, .types = types_}).value();
  HistorySource source_{*store_};
};

TEST_F(DeclaredTypes, AreOfferedWithTheirUnits) {
  const json types = Call("ProfileTypes").at("profileTypes");

  ASSERT_EQ(types.size(), 2);
  EXPECT_EQ(types[0].at("ID"), kCalls);
  EXPECT_EQ(types[1].at("ID"), kQueued);
  EXPECT_EQ(types[1].at("sampleUnit"), "jobs");
  EXPECT_EQ(Call("LabelValues", {{"name", "__unit__"}, {"matchers", {kCalls + std::string("{}")}}}),
            json::parse(R"({"names":["calls"]})"));
}

TEST_F(DeclaredTypes, AreListedWhenAnUnknownOneIsAskedFor) {
  const auto flame_graph = [&](const char* type) {
    return Call("SelectMergeStacktraces", {{"profileTypeID", type}});
  };
  EXPECT_THAT(flame_graph("a:b:c::").at("message").get<std::string>(), HasSubstr(kQueued));
  EXPECT_EQ(flame_graph("memory:alloc_space:bytes:space:bytes"), json::object());
}

TEST_F(DeclaredTypes, AddUpOverTimeUnlessTheyAreLevels) {
  const auto total = [&](const char* type) {
    return Call("SelectMergeStacktraces", {{"profileTypeID", type}}).at("flamegraph").at("total");
  };
  EXPECT_THAT(Points(kCalls), ElementsAre(6, 6, 6));  // The last step is scaled to a whole one.
  EXPECT_EQ(total(kCalls), "15");
  EXPECT_THAT(Points(kQueued), ElementsAre(100, 100, 100));
  EXPECT_EQ(total(kQueued), "100");
}

TEST_F(DeclaredTypes, HaveNoSeriesForALabelOfHighCardinality) {
  EXPECT_THAT(Points(kCalls, {"span_id"}), ElementsAre(6, 6, 6));
}

}  // namespace
}  // namespace everflame::querier_types_test
