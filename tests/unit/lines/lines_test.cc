// Telling the source lines of a function apart, in each view.
#include "userspace/analysis/report/lines.h"

#include "tests/unit/profile/test_profiles.h"
#include "userspace/analysis/diff/diff.h"
#include "userspace/analysis/top_table.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/profile/view/source_lines.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

struct Work {
  std::string stack;  // Root first, as in "main:3;parse:42;memcpy".
  double seconds = 0;
};

// One thread that runs all the time. Each frame has an address of its own.
Profile Running(const std::vector<Work>& all, const std::string& build_id = "") {
  ProfileBuilder builder(CpuAndOffCpu());
  const Profile::Id mapping =
      builder.AddMapping({builder.AddString("/bin/shop"), builder.AddString(build_id)});
  const Profile::Id labels = builder.AddLabels({{builder.AddString("tid"), 0, 7}});
  int64_t total_ns = 0;
  uint64_t address = 0;
  for (const Work& work : all) {
    Profile::Stack stack;
    for (std::string_view frame : Split(work.stack, ';')) {
      const Profile::Id function =
          builder.AddFunction({.name = builder.AddString(TakeUntil(frame, ':')),
                               .file = builder.AddString("/src/shop.c")});
      const Profile::Line line{function, ParseInteger<int32_t>(frame).value_or(0)};
      stack.insert(stack.begin(), builder.AddLocation({mapping, ++address, {line}}));
    }
    const int64_t values[] = {static_cast<int64_t>(work.seconds * 1e9)};
    builder.AddSample(builder.AddStack(stack), labels, values);
    total_ns += values[0];
  }
  Profile profile = std::move(builder).Build();
  profile.duration_ns = total_ns;
  profile.period_type = {"cpu", "nanoseconds"};
  profile.period = 1'000'000;
  return profile;
}

Profile ByLines(const Profile& profile) { return ApplyView(profile, {.lines = true}).value(); }

Diff CompareLines(const Profile& before, const Profile& after) {
  return CompareProfiles(before, after, {.view = {.lines = true}, .drift = 0, .fail_above = 0.05})
      .value();
}

auto ChangeOf(const std::string& function) { return Field(&Diff::Change::function, function); }

TEST(SourceLines, SplitAFunctionAndLeaveFramesWithoutALineAlone) {
  const Profile split = ByLines(
      Running({{"main:3;parse:42", 1}, {"main:3;parse:42", 2}, {"main:3;parse:57;copy", 4}}));
  const std::string folded =
      "main (shop.c:3);parse (shop.c:42) 3000000\n"
      "main (shop.c:3);parse (shop.c:57);copy 4000000\n";

  EXPECT_EQ(EncodeFolded(split), folded);
  EXPECT_EQ(EncodeFolded(ByLines(split)), folded) << "a file that was split already";
}

TEST(SourceLines, AreToldFromParenthesesInAName) {
  EXPECT_EQ(WithoutLine("operator() (a.cc:12)"), "operator()");
  EXPECT_EQ(WithoutLine("f (:12)"), "f");
  for (const char* name : {"", ")", "12)", "f(int)", "f (a:)", "f(a:12)", "f (a:12) const"}) {
    EXPECT_EQ(WithoutLine(name), name);
  }
}

TEST(SourceLines, TopListsTheCallersOfAWholeFunctionOrOfOneLine) {
  const Profile split = ByLines(Running({{"main:3;parse:42", 3}, {"main:4;parse:57", 1}}));
  const auto callers = [&](const std::string& name) {
    return BuildTopTable(split, 0, {.callers_of = {name}}).rows;
  };
  const auto row = [](const std::string& name) { return Field(&TopTable::Row::name, name); };

  EXPECT_THAT(callers("parse"), ElementsAre(row("main (shop.c:3)"), row("main (shop.c:4)")));
  EXPECT_THAT(callers("parse (shop.c:57)"), ElementsAre(row("main (shop.c:4)")));
}

TEST(SourceLines, AFindingBlamesTheHeaviestLineAndNotTheHeaviestAddress) {
  const Profile profile = Running(
      {{"main:3;parse:42", 4}, {"main:3;parse:57;malloc:9", 3}, {"main:3;parse:57;malloc:9", 3}});

  const Report report = MakeReportWithLines(profile);

  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_EQ(report.findings[0].summary, MakeReport(profile).findings.at(0).summary);
  EXPECT_EQ(report.findings[0].function, "parse (shop.c:57)");
  EXPECT_THAT(report.findings[0].stack,
              ElementsAre("malloc (shop.c:9)", "parse (shop.c:57)", "main (shop.c:3)"));
  EXPECT_THAT(report.hotspots.at(0).rows,
              ElementsAre(Field(&Hotspots::Row::name, "malloc (shop.c:9)"),
                          Field(&Hotspots::Row::name, "parse (shop.c:42)")));
  EXPECT_EQ(MakeReport(ByLines(profile)).findings.at(0).function, "parse (shop.c:57)")
      << "malloc is still a library's";
}

TEST(SourceLines, DiffFindsTimeThatMovedWithinAFunction) {
  const Profile before = Running({{"main:3;parse:42", 9}, {"main:3;parse:57", 1}});
  const Profile after = Running({{"main:3;parse:42", 1}, {"main:3;parse:57", 9}});

  EXPECT_THAT(CompareProfiles(before, after, {}).value().changes, IsEmpty());
  EXPECT_THAT(CompareLines(before, after).changes,
              ElementsAre(ChangeOf("parse (shop.c:57)"), ChangeOf("parse (shop.c:42)")));
}

TEST(SourceLines, DiffFollowsFunctionsThatMovedInTheirFile) {
  const Diff diff = CompareLines(
      Running({{"main:3;parse.isra.0:42", 5},
               {"main:3;parse.isra.0:43", 2},
               {"main:3;parse.isra.0:44", 1}},
              "old"),
      Running({{"main:9;parse:43", 5}, {"main:9;parse:44", 2}, {"main:9;parse:45", 3}}, "new"));

  EXPECT_THAT(diff.changes, ElementsAre(ChangeOf("parse (shop.c:45)")));
  EXPECT_THAT(diff.notes, ElementsAre(HasSubstr("numbers of AFTER")));
  EXPECT_TRUE(diff.gate->tripped);
}

TEST(SourceLines, DiffMovesNothingWithinOneBuild) {
  const Diff diff =
      CompareLines(Running({{"parse:42", 5}}, "same"), Running({{"parse:57", 5}}, "same"));

  EXPECT_THAT(diff.changes,
              ElementsAre(ChangeOf("parse (shop.c:57)"), ChangeOf("parse (shop.c:42)")));
}

TEST(SourceLines, AnEditWithinAFunctionTripsNoGate) {
  const Diff diff = CompareLines(Running({{"parse:42", 5}, {"parse:57", 5}}, "old"),
                                 Running({{"parse:42", 5}, {"parse:60", 5}}, "new"));

  EXPECT_FALSE(diff.gate->tripped);
}

}  // namespace
}  // namespace everflame
