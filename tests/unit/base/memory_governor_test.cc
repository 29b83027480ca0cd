#include "userspace/base/memory_governor.h"
#include <gtest/gtest.h>
#include <unistd.h>

#include <future>

namespace everflame {
namespace {

TEST(MemoryGovernor, GivesThingsUpInOrderAndRecoversALittleLower) {
  size_t used_mb = 0;
  MemoryGovernor governor(100'000'000, [&] { return used_mb * 1'000'000; });

  using enum Pressure;
  for (const auto& [used, pressure] : std::vector<std::pair<size_t, Pressure>>{{69, kNone},
                                                                               {70, kCaches},
                                                                               {80, kRequests},
                                                                               {86, kRate},
                                                                               {300, kSamples},
                                                                               {90, kSamples},
                                                                               {87, kRate},
                                                                               {68, kCaches},
                                                                               {65, kNone}}) {
    used_mb = used;
    usleep(25'000);
    EXPECT_EQ(governor.Review(), pressure) << used;
  }
}

TEST(MemoryGovernor, AdmitsOnlyWorkThatLeavesTheRatesAlone) {
  MemoryGovernor governor(100'000'000, [] { return 60'000'000; });

  EXPECT_TRUE(governor.Admit("queries", 26'000'000).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(governor.Admit("queries", 27'000'000)));
  governor.AddKernelBytes(20'000'000);
  EXPECT_FALSE(governor.Admit("captures", 0).ok());

  EXPECT_EQ(governor.sheds().at("queries"), 1);
  EXPECT_EQ(governor.sheds().at("captures"), 1);
}

TEST(MemoryGovernor, MakesBurstsThatDoNotFitTogetherReserves) {
  MemoryGovernor governor(100'000'000, [] { return 60'000'000; });
  governor.Reserve(500'000'000).reset();  // Alone, it need not fit.
  MemoryGovernor::Reservation first = governor.Reserve(15'000'000);
  governor.Reserve(5'000'000).reset();

  auto second = std::async(std::launch::async, [&] { return governor.Reserve(6'000'000); });
  EXPECT_EQ(second.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  first.reset();
  EXPECT_NE(second.get(), nullptr);
}

}  // namespace
}  // namespace everflame
