#include "tests/unit/history/store_fixture.h"
#include "tests/unit/profile/heap_window.h"
#include "userspace/history/bounded_sum.h"

namespace everflame::history_test {
namespace {

// The store's own types are `cpu` and `offcpu`, so `heap` comes third.
constexpr size_t kHeap = 2;

class Heaps : public Store {
 protected:
  // Even windows hold 1,000 bytes, and odd ones 3,000.
  void AppendHeaps(int64_t count) {
    Reopen();
    for (int64_t i = 0; i < count; ++i) {
      const TestSample sample{
          "main", {10, i % 2 == 0 ? 1000 : 3000}, {{"span_id", fmt::format("s{}", i)}}};
      store_->Append(HeapWindow(At(i), kWindow, {sample}), {At(i + 1), (i + 1) * kWindow});
    }
    Reopen(count);
  }

  int64_t HeapIn(UnixRange range) {
    return TotalOf(QueryProfile(*store_, range, {}).value().content, kHeap);
  }
};

TEST_F(Heaps, AreTheMeanOfARangeThatCutsWindows) {
  AppendHeaps(4);

  EXPECT_EQ(HeapIn(kAlways), 2000);
  EXPECT_EQ(HeapIn({At(1) + kSecond, At(1) + 2 * kSecond}), 3000);
  EXPECT_EQ(HeapIn({At(1) - 3 * kSecond, At(1) + kSecond}), 1500);
}

TEST_F(Heaps, AreTheMeanInARollUp) {
  AppendHeaps(8);
  for (uint64_t i = 0; i < 6; ++i) fs::remove(FileOf(i, i + 1));
  Reopen(8);

  EXPECT_EQ(HeapIn(Windows(1, 2)), 2000);
  EXPECT_EQ(HeapIn(Windows(0, 7)), (6 * 2000 + 1000) / 7);
}

TEST_F(Heaps, AreTheMeanOfEachStepOfATimelineWithoutSpans) {
  AppendHeaps(3);

  Timeline timeline = QueryTimeline(*store_, Windows(0, 4), 2 * kWindow, {}).value().content;
  timeline.ScaleToWholeSteps(2 * kWindow);

  EXPECT_EQ(timeline.series, (std::map<Timeline::Labels, Timeline::Points>{
                                 {{}, {{At(2), {20, 0, 2000}}, {At(4), {20, 0, 1000}}}}}));
}

Profile WindowOfSpans(int64_t number) {
  std::vector<TestSample> samples;
  samples.reserve(2000);
  for (int i = 0; i < 2000; ++i) {
    samples.push_back({fmt::format("main;f{}", i % 10),
                       {1, 8},
                       {{"tid", "7"}, {"span_id", fmt::format("s{}-{}", number, i)}}});
  }
  Profile window = HeapWindow(At(number), kWindow, samples);
  window.locations[0].address = 0x1000;
  return window;
}

TEST(BoundedSum, GivesUpLabelsOfHighCardinalityBeforeAnythingElse) {
  BoundedSum sum({}, {.bytes = 32 << 10, .label_sets = 64});
  for (int i = 0; i < 3; ++i) sum.Add(WindowOfSpans(i));

  const Profile profile = std::move(sum).BuildWithinLimit();

  EXPECT_THAT(profile.LabelKeys(), testing::ElementsAre("tid"));
  EXPECT_EQ(profile.samples.size(), 10U);
  EXPECT_EQ(std::ranges::count(profile.locations, 0x1000U, &Profile::Location::address), 1);
  EXPECT_EQ(TotalOf(profile, 0), 6000);
  EXPECT_NEAR(TotalOf(profile, 1), 16000, 16);  // Each downsampling rounds.
  EXPECT_TRUE(profile.omissions.downsampled);
}

TEST(BoundedSum, SaysThatItLeavesOutAPartOfAnotherUnit) {
  BoundedSum sum(CpuAndOffCpu(), {.bytes = 1 << 20, .label_sets = 64});
  sum.Add(MakeProfile({{"main", {1}}}, {{"cpu", "seconds"}}));

  const Profile profile = std::move(sum).Build();

  EXPECT_THAT(profile.samples, testing::IsEmpty());
  EXPECT_THAT(profile.comments, testing::ElementsAre(testing::HasSubstr("left out")));
}

}  // namespace
}  // namespace everflame::history_test
