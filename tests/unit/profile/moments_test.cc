#include "tests/unit/profile/timed_profiles.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/time/cut.h"
#include "userspace/profile/view/view.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A thread runs for a second, waits for two, and runs elsewhere for one.
Profile ThreePhases() {
  return MakeRecording({{"main;first", "cpu", {{"state", "running"}}, Ticks(0, 1000)},
                        {"main;wait", "offcpu", {{"state", "lock"}}, {Wait(1000, 2000)}},
                        {"main;last", "cpu", {{"state", "running"}}, Ticks(3000, 4000)}},
                       4);
}

Profile Part(const Profile& profile, std::string_view from, std::string_view to) {
  return ApplyCut(profile, Cut::Parse(from, to).value()).value();
}

Profile Sum(const std::vector<Profile>& parts) {
  ProfileMerger merger;
  for (const Profile& part : parts) EXPECT_TRUE(merger.Add(part).ok());
  return std::move(merger).Build();
}

TEST(Moments, SurviveAFileWithoutAnotherSampleOrLabel) {
  const Profile profile = ThreePhases();

  const Profile read = DecodePprof(EncodeUncompressedPprof(profile)).value();

  EXPECT_TRUE(read.has_all_moments);
  EXPECT_EQ(Contents(read), Contents(profile));
  for (size_t i = 0; i < 3; ++i) EXPECT_EQ(read.samples[i].moments, profile.samples[i].moments);
}

TEST(Moments, OutOfRangeAreRefused) {
  for (const Profile::Moment bad : {Profile::Moment{-1, 1, 1}, Profile::Moment{1, -1, 1},
                                    Profile::Moment{1, 1, -1}, Profile::Moment{1, INT64_MAX, 1}}) {
    Profile profile = ThreePhases();
    profile.samples[1].moments = {bad};

    EXPECT_THAT(ErrorOf(DecodePprof(EncodeUncompressedPprof(profile))), HasSubstr("moments"));
  }
}

TEST(Moments, FollowTheirSamplesIntoAView) {
  const Profile view =
      ApplyView(ThreePhases(), {.selector = Selector::Parse("state=\"lock\"").value()}).value();

  EXPECT_TRUE(view.has_all_moments);
  EXPECT_THAT(view.samples.at(0).moments, ElementsAre(Wait(1000, 2000)));
}

TEST(Moments, AreAllThereInASumOnlyIfInEachPart) {
  Profile foreign = ThreePhases();
  DropMoments(foreign);

  EXPECT_TRUE(Sum({ThreePhases(), ThreePhases()}).has_all_moments);
  EXPECT_EQ(CountMoments(Sum({ThreePhases(), ThreePhases()}).samples), 402);
  EXPECT_FALSE(Sum({ThreePhases(), foreign}).has_all_moments);
  EXPECT_FALSE(Sum({foreign, ThreePhases()}).has_all_moments);
}

TEST(Moments, AreBoundedWithoutLosingSumsOrALongWait) {
  Moments waits = Waits(0, 0.5, 1, 50'000);
  waits.push_back(Wait(50'000, 100));
  waits.push_back(Wait(50'100, 200));  // The rest of the same wait.
  Profile profile = MakeRecording(
      {{"wait", "offcpu", {}, waits}, {"run", "cpu", {}, Ticks(60'000, 100'000)}}, 100);

  BoundMoments(profile.samples, 2000);

  EXPECT_LE(CountMoments(profile.samples), 1002);
  EXPECT_THAT(profile.samples[0].moments, testing::Contains(Wait(50'000, 300)));
  int64_t weight = 0;
  for (const Profile::Moment& moment : profile.samples[0].moments) weight += moment.weight;
  EXPECT_EQ(weight, TotalOf(profile, 1));
  EXPECT_NEAR(ToSeconds(TotalOf(Part(profile, "10s", "20s"), 1)), 5, 0.13);
  EXPECT_NEAR(ToSeconds(TotalOf(Part(profile, "55s", "70s"), 0)), 10, 0.13);
}

TEST(Cut, ClipsWaitsAndCountsTicks) {
  const Profile part = Part(ThreePhases(), "750ms", "1.5s");

  EXPECT_EQ(part.start_unix_ns, kStartUnixNs + 750 * kMillisecond);
  EXPECT_EQ(part.duration_ns, 750 * kMillisecond);
  EXPECT_EQ(TotalOf(part, 0), 250 * kMillisecond);
  EXPECT_EQ(TotalOf(part, 1), 500 * kMillisecond);
  EXPECT_EQ(TotalOf(part, 2), 25);
  ASSERT_EQ(part.samples.size(), 2);
  EXPECT_THAT(part.samples[1].moments, ElementsAre(Wait(1000, 500)));
  EXPECT_EQ(TotalOf(Part(part, "", "300ms"), 1), 50 * kMillisecond);
}

TEST(Cut, PartsAddUpToTheWhole) {
  Profile whole = ThreePhases();
  whole.samples[1].values[1] += 7;  // The weights fall short.

  const Profile sum = Sum({Part(whole, "", "1234567us"), Part(whole, "1234567us", "3333ms"),
                           Part(whole, "3333ms", "1h")});

  EXPECT_EQ(Contents(sum), Contents(whole));
  EXPECT_EQ(sum.duration_ns, whole.duration_ns);
}

TEST(Cut, LeavesLevelsAsTheyAre) {
  Profile heap = MakeProfile({{"grow", {4096, 400}}}, {{"heap", "bytes", true}, {"gcs", "count"}});
  CopyHeader(ThreePhases(), heap);

  EXPECT_THAT(Part(heap, "1s", "2s").samples.at(0).values, ElementsAre(4096, 100));
}

TEST(Cut, OfASumLeavesItsGapsOutOfTheDuration) {
  const Profile whole = ThreePhases();
  const Profile ends = Sum({Part(whole, "", "1s"), Part(whole, "3s", "")});

  const Profile part = Part(ends, "500ms", "3500ms");

  EXPECT_EQ(TotalOf(part, 0), kSecond);
  EXPECT_NEAR(ToSeconds(part.duration_ns), 1, 0.02);
}

TEST(Cut, ExplainsWhatCannotBeCut) {
  EXPECT_THAT(ErrorOf(Cut::Parse("now-5m", "")), HasSubstr("--from is an offset"));
  EXPECT_THAT(ErrorOf(Cut::Parse("2s", "2s")), HasSubstr("--to must be later"));
  EXPECT_THAT(ErrorOf(ApplyCut(ThreePhases(), {4 * kSecond})), HasSubstr("lasts only 4.000 s"));
  EXPECT_THAT(ErrorOf(ApplyCut(RandomProfile(1), {kSecond})), HasSubstr("query --from"));
}

}  // namespace
}  // namespace everflame
