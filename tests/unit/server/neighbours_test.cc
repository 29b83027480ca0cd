#include "userspace/api/neighbours.h"

#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/view/view.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::Key;

// Like a history, it gives only what a query selects.
class CrowdedNode : public ProfileSource {
 public:
  absl::StatusOr<QueryResult> Merged(const ProfileQuery& query) override {
    ++queries;
    const auto labels = [](const std::string& name, const std::string& state) {
      return std::map<std::string, std::string>{
          {"node", "a"}, {"process", name}, {"service_name", name}, {"tid", "7"}, {"state", state}};
    };
    Profile all = MakeProfile({{"serve", {3'000'000'000, 0}, labels("shop", "running")},
                               {"serve", {0, 7'000'000'000}, labels("shop", "runqueue")},
                               {"pack", {10'000'000'000, 0}, labels("backup", "running")}});
    all.duration_ns = 10'000'000'000;
    return QueryResult{ApplyView(all, {.selector = query.selector}).value()};
  }
  absl::StatusOr<TimelineResult> Timeline(const ProfileQuery& /*query*/,
                                          int64_t /*step_ns*/) override {
    return TimelineResult{};
  }

  Report ReportOn(const std::string& selector) {
    const ProfileQuery query{.selector = *Selector::Parse(selector)};
    Report report = MakeReport(Merged(query)->profile);
    std::mutex rendering;
    AddNeighbours(query, *this, rendering, report);
    return report;
  }

  int queries = 0;
};

TEST(Neighbours, AreNamedInAReportOnOneService) {
  const Report report = CrowdedNode().ReportOn(R"({service_name="shop"})");

  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_THAT(report.findings[0].neighbours, ElementsAre(Key("backup")));
}

TEST(Neighbours, CostNoSecondQueryUnlessTheyAreMissing) {
  for (const char* selector : {"", R"({node="a"})", R"({service_name="backup"})"}) {
    CrowdedNode node;
    node.ReportOn(selector);
    EXPECT_EQ(node.queries, 1) << selector;
  }
}

}  // namespace
}  // namespace everflame
