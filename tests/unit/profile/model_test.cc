#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/view/selector.h"
#include "userspace/profile/view/view.h"

namespace everflame {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Profile Merge(const std::vector<Profile>& parts, const Selector& selector = {}) {
  ProfileMerger merger;
  for (const Profile& part : parts) EXPECT_TRUE(merger.Add(part, selector).ok());
  return std::move(merger).Build();
}

Profile Lasting(int64_t start_unix_ns, int64_t duration_ns) {
  Profile profile = MakeProfile({});
  profile.start_unix_ns = start_unix_ns;
  profile.duration_ns = duration_ns;
  return profile;
}

Profile TwoThreads() {
  return MakeProfile({{"main;work", {3000, 0}, {{"process", "app"}, {"thread", "w-1"}}},
                      {"main;wait", {1000, 9000}, {{"process", "app"}, {"tid", "7"}}}});
}

bool Selects(std::string_view selector, std::map<std::string, std::string> labels) {
  return Selector::Parse(selector).value().Matches(
      [&](std::string_view key) { return labels[std::string(key)]; });
}

TEST(ProfileBuilder, KeepsIdsThroughGrowthAndAMove) {
  constexpr uint32_t kCount = 200'000;  // Enough for 32-bit hashes to collide.
  ProfileBuilder first(CpuAndOffCpu());
  for (uint32_t i = 1; i <= kCount; ++i) ASSERT_EQ(first.AddString(std::to_string(i)), i);

  ProfileBuilder moved = std::move(first);
  for (uint32_t i = 1; i <= kCount; ++i) ASSERT_EQ(moved.AddString(std::to_string(i)), i);
}

TEST(ProfileBuilder, RepairsUtf8BeforeItInterns) {
  ProfileBuilder builder(CpuAndOffCpu());

  EXPECT_EQ(builder.AddString("a\xff"), builder.AddString("a\xc3"));
  EXPECT_THAT(builder.profile().strings, ElementsAre("", "a\uFFFD"));
}

TEST(ProfileBuilder, NeverSharesADistinctLocation) {
  ProfileBuilder builder(CpuAndOffCpu());
  const Profile::Location location{.lines = {{builder.AddFunction({})}}};

  EXPECT_EQ(builder.AddDistinctLocation(location), 0U);
  EXPECT_EQ(builder.AddLocation(location), 1U);
  EXPECT_EQ(builder.AddDistinctLocation(location), 2U);
  EXPECT_EQ(builder.AddLocation(location), 1U);
}

TEST(ProfileBuilder, IgnoresTheOrderOfLabelsAndEmptyOnes) {
  ProfileBuilder builder(CpuAndOffCpu());
  const Profile::Label pid{builder.AddString("pid"), 0, 7};
  const Profile::Label state{builder.AddString("state"), builder.AddString("lock")};
  const Profile::Label unnamed{builder.AddString("thread"), builder.AddString("")};

  EXPECT_EQ(builder.AddLabels({pid, state}), builder.AddLabels({state, unnamed, pid}));
}

TEST(ProfileBuilder, SumsEqualSamplesWithoutOverflow) {
  const Profile profile = MakeProfile({{"a", {INT64_MAX, 1}}, {"a", {5, 2}}, {"b", {4}}});

  ASSERT_EQ(profile.samples.size(), 2U);
  EXPECT_THAT(profile.samples[0].values, ElementsAre(INT64_MAX, 3));
  EXPECT_THAT(profile.samples[1].values, ElementsAre(4, 0));
}

TEST(ProfileMerger, SumsEverySampleWhateverTheOrder) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const Profile a = RandomProfile(seed);
    const Profile b = RandomProfile(seed + 1000);
    auto expected = Contents(b);
    for (const auto& [key, values] : Contents(a)) {
      expected[key].resize(2);
      for (size_t i = 0; i < 2; ++i) expected[key][i] += 2 * values[i];
    }

    ASSERT_EQ(Contents(Merge({a, b, a})), expected) << seed;
    ASSERT_EQ(Contents(Merge({b, a, a})), expected) << seed;
  }
}

TEST(ProfileMerger, UnitesTypesByName) {
  const Profile sum =
      Merge({MakeProfile({{"a", {1, 2}}}),
             MakeProfile({{"a", {30, 40}}}, {{"alloc_space", "bytes"}, {"cpu", "nanoseconds"}})});

  EXPECT_EQ(sum.FindType("alloc_space"), 2U);
  EXPECT_THAT(sum.samples.at(0).values, ElementsAre(41, 2, 30));
}

TEST(ProfileMerger, RefusesTwoUnitsForOneTypeAndStaysAsItWas) {
  ProfileMerger merger;
  ASSERT_TRUE(merger.Add(TwoThreads()).ok());

  EXPECT_THAT(Message(merger.Add(MakeProfile({{"a", {1, 1}}}, {{"x", "y"}, {"cpu", "seconds"}}))),
              HasSubstr("\"cpu\" in nanoseconds, another in seconds"));
  EXPECT_EQ(Contents(std::move(merger).Build()), Contents(TwoThreads()));
}

TEST(ProfileMerger, CountsOverlapsOnceAndGapsNotAtAll) {
  const Profile sum = Merge(
      {Lasting(200, 10), Lasting(100, 10), Lasting(120, 10), Lasting(105, 20), Lasting(0, 3)});

  EXPECT_EQ(sum.start_unix_ns, 100);
  EXPECT_EQ(sum.duration_ns, 30 + 10 + 3);
}

TEST(ProfileMerger, BoundsTheComments) {
  Profile part = MakeProfile({});
  for (int i = 0; i < 100; ++i) part.comments.push_back(std::to_string(i / 2));
  EXPECT_EQ(Merge({part, part}).comments.size(), 50U);

  for (int i = 0; i < 100; ++i) part.comments.push_back(std::to_string(i));
  EXPECT_EQ(Merge({part}).comments.size(), ProfileMerger::kMaxComments + 1);
}

TEST(ProfileMerger, LeavesNoTraceOfSamplesThatWereNotSelected) {
  const Profile sum = Merge({TwoThreads()}, *Selector::Parse(R"({tid="7"})"));

  EXPECT_EQ(EncodeFolded(sum), "main;wait 1\n");
  EXPECT_THAT(sum.strings, Not(Contains("work")));
  EXPECT_THAT(sum.strings, Not(Contains("w-1")));
}

TEST(Selector, FollowsPromQl) {
  for (const char* text : {"", " {} ", R"({a="xy"})", R"( { a = 'xy' , } )", R"(a="xy",b="")",
                           R"({a!="x",b!="x"})", R"({a=~"x."})", R"({a!~"x"})", R"({a=~`\w+`})",
                           R"({a="\x78y"})", R"({b=~"|z"})", R"({"a"="xy", "b/c"=""})"}) {
    EXPECT_TRUE(Selects(text, {{"a", "xy"}})) << text;
  }
  for (const char* text : {R"({a="x"})", R"({a!="xy"})", R"({a=~"x|y"})", R"({a!~".*"})",
                           R"({a="xy",b="z"})", R"({b=~".+"})"}) {
    EXPECT_FALSE(Selects(text, {{"a", "xy"}})) << text;
  }
  EXPECT_TRUE(Selects(R"({a="},\"",b=~"x.y"})", {{"a", "},\""}, {"b", "x\ny"}}));
}

TEST(Selector, SaysWhatIsWrong) {
  std::string many;
  for (size_t i = 0; i <= Selector::kMaxMatchers; ++i) many += "a='b',";
  const std::pair<std::string, const char*> cases[] = {
      {"{a=b}", "a value in quotes at 'b}'"},
      {R"({"\x1b"="b"})", "must be printable"},
      {"{a}", "=, !=, =~ or !~"},
      {"{='b'}", "a label's name"},
      {"{a='b'", "a comma or } at its end"},
      {"{a='b'}x", "nothing more"},
      {"a='b\\", "a closing quote"},
      {"a=~'('", "not valid RE2"},
      {"a=~'\\d'", "double the backslash"},
      {"a=~'((a{99}){99}){99}'", "not valid RE2"},
      {many, "more than 32 conditions"},
      {std::string(Selector::kMaxBytes + 1, ' '), "longer than 4096 bytes"},
  };
  for (const auto& [text, error] : cases) {
    EXPECT_THAT(ErrorOf(Selector::Parse(text)), HasSubstr(error));
  }
}

TEST(Selector, MutatedTextIsParsedOrRefusedInPrintableWords) {
  std::mt19937 random(1);
  for (int i = 0; i < 3000; ++i) {
    const auto selector = Selector::Parse(Mutate(R"({a="x\n",b=~`(y|z)+`,c!~'\\d'})", random));
    if (selector.ok()) {
      ASSERT_EQ(selector->MatchLabelSets(TwoThreads()).size(), 2U);
    } else {
      ASSERT_EQ(ErrorOf(selector), ToPrintable(ErrorOf(selector)));
    }
  }
}

TEST(ApplyView, MakesLabelsRootFramesInTheirOrder) {
  EXPECT_EQ(EncodeFolded(ApplyView(TwoThreads(), {.by = {"process", "thread"}}).value()),
            "app;[no thread];main;wait 1\napp;w-1;main;work 3\n");
}

TEST(ApplyView, ChoosesTheDefaultTypeAndKeepsTheRest) {
  Profile profile = TwoThreads();
  profile.duration_ns = 5;
  const Profile view =
      ApplyView(profile, {.type = "offcpu", .selector = *Selector::Parse("thread=''")}).value();

  EXPECT_EQ(EncodeFolded(view), "main;wait 9\n");
  EXPECT_EQ(TotalOf(view, 0), 1000);
  EXPECT_EQ(view.duration_ns, 5);
  EXPECT_EQ(ApplyView(MakeProfile({}, {{"cpu", "nanoseconds"}, {"alloc_space", "bytes"}}),
                      {.type = "alloc"})
                .value()
                .default_type,
            1U);
}

TEST(ApplyView, ErrorsListWhatThereIs) {
  EXPECT_THAT(ErrorOf(ApplyView(TwoThreads(), {.type = "alloc"})), HasSubstr("has: cpu, offcpu"));
  EXPECT_THAT(ErrorOf(ApplyView(TwoThreads(), {.by = {"pod"}})),
              HasSubstr("has: process, thread, tid"));
}

}  // namespace
}  // namespace everflame
