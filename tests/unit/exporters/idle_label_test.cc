#include "exporters/push/store_series.h"
#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/idle.h"

namespace everflame {
namespace {

TEST(StoreSeries, AreNotDividedByTheLabelIdle) {
  Profile window = MakeProfile({{"tick", {0, 5}, {{"service_name", "shop"}, {"state", "sleep"}}},
                                {"pay", {0, 7}, {{"service_name", "shop"}, {"state", "lock"}}}});
  MarkIdle(window);

  std::vector<StoreLabels> series;
  ForEachStoreSeries(window, 100, [&](std::string_view, const StoreLabels& labels, const Profile&) {
    series.push_back(labels);
  });
  EXPECT_THAT(series, testing::ElementsAre(StoreLabels{{"service_name", "shop"}}));
}

}  // namespace
}  // namespace everflame
