#include "tests/unit/profile/test_profiles.h"
#include "userspace/history/bounded_sum.h"

namespace everflame {
namespace {

using testing::Contains;

// One hot stack, among threads, processes and generated functions that are each seen once.
Profile ChurningWindow(int round) {
  std::vector<TestSample> samples{
      {"main;serve;hot", {5000, 0}, {{"tid", "1"}, {"thread", "main"}, {"state", "running"}}}};
  for (int i = round * 200 + 2; i < round * 200 + 202; ++i) {
    const std::string id = std::to_string(i);
    samples.push_back({"main;job;generated" + id,
                       {i % 2, 1'000'000},
                       {{"tid", id},
                        {"pid", id},
                        {"thread", "worker-" + id},
                        {"service_name", "batch"},
                        {"state", i % 2 == 0 ? "lock" : "running"}}});
  }
  return MakeProfile(samples);
}

int64_t TotalWhere(const Profile& profile, const std::string& selector, size_t type) {
  BoundedSum sum(profile.types, {SIZE_MAX / 2, SIZE_MAX});
  sum.Add(profile, {Selector::Parse(selector).value()});
  return TotalOf(std::move(sum).Build(), type);
}

TEST(BoundedSum, StaysSmallUnderChurnWithExactTotalsAndTheHotStackWhole) {
  constexpr SizeLimit kLimit{32 << 10, 32};
  BoundedSum sum(CpuAndOffCpu(), kLimit);
  for (int round = 0; round < 20; ++round) sum.Add(ChurningWindow(round));
  const Profile profile = std::move(sum).BuildWithinLimit();

  EXPECT_LE(HeldBytes(profile), kLimit.bytes);
  EXPECT_EQ(TotalOf(profile, 0), 20 * 5100);
  EXPECT_EQ(TotalWhere(profile, R"(state="lock",service_name="batch")", 1), 2'000'000'000);
  EXPECT_EQ(TotalWhere(profile, R"(tid="1")", 0), 20 * 5000);
  EXPECT_TRUE(profile.omissions.downsampled);
  for (const Profile::Sample& sample : profile.samples) {
    std::string stack;
    for (const Profile::Id location : profile.stacks[sample.stack]) {
      stack += fmt::format("{};", profile.FunctionName(profile.locations[location].lines[0]));
    }
    EXPECT_THAT(stack, testing::MatchesRegex(
                           R"((hot;serve|\[pruned\];job|generated[0-9]+;job);main;|\[pruned\];)"));
  }
}

// One service's many sleepers outweigh all of another's waits by far.
TEST(Downsample, LetsNoServicePushOutTheStacksOfAnother) {
  for (const char* idle : {"true", "false"}) {
    std::vector<TestSample> samples;
    for (int i = 1; i <= 5000; ++i) {
      samples.push_back({"start;task" + std::to_string(i) + ";sleep",
                         {0, 10'000'000},
                         {{"service_name", "crowd"}, {"tid", std::to_string(i)}, {"idle", idle}}});
    }
    for (int i = 1; i <= 100; ++i) {
      samples.push_back({"main;handler" + std::to_string(i) + ";lock",
                         {0, int64_t{1000} * i},
                         {{"service_name", "busy"}, {"tid", "9999"}, {"idle", "false"}}});
    }
    const Profile profile = Downsample(MakeProfile(samples), {256 << 10, 256});

    int64_t named = 0;
    for (const Profile::Sample& sample : profile.samples) {
      const Profile::Location& leaf = profile.locations[profile.stacks[sample.stack].front()];
      if (profile.FunctionName(leaf.lines[0]) == "lock") named += sample.values[1];
    }
    EXPECT_LE(HeldBytes(profile), 256U << 10);
    EXPECT_GT(named, TotalWhere(profile, R"(service_name="busy")", 1) * 99 / 100) << idle;
  }
}

TEST(Downsample, KeepsTheTotalsOfAnyProfile) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const Profile profile = RandomProfile(seed);
    const Profile downsampled = Downsample(profile, {100 + seed * 20, 1 + seed % 12});
    EXPECT_EQ(TotalOf(downsampled, 0), TotalOf(profile, 0)) << seed;
    EXPECT_EQ(TotalOf(downsampled, 1), TotalOf(profile, 1)) << seed;
  }
}

}  // namespace
}  // namespace everflame
