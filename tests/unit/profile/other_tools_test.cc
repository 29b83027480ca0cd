// Files as other tools write them.
#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/load.h"
#include "userspace/profile/fractions.h"
#include "userspace/profile/view/negative_values.h"

namespace everflame {
namespace {

// The folded text and then the comments, or else the error.
std::string ReadAloud(std::string_view content) {
  const absl::StatusOr<Profile> profile = ParseProfile(content, "in put");
  if (!profile.ok()) return ErrorOf(profile);
  std::string text = EncodeFolded(*profile);
  for (const std::string& comment : profile->comments) text += comment;
  return text;
}

TEST(FoldedInput, CommentsMayEndInANumber) {
  EXPECT_EQ(ReadAloud("# duration: 9000\n#rate 99\n# old;stack 5\n#<Class:Cart>#total;sum 3\n"),
            "#<Class:Cart>#total;sum 3\n");
}

TEST(FoldedInput, FractionsAreExact) {
  EXPECT_EQ(DecodeFolded("main;a 31.0\nmain;b 2.\nmain;c 1e+06")->types[0].unit, "count");
  EXPECT_EQ(ReadAloud("main;a 31.0\nmain;b 0.5\nmain;b .07\nmain;c 2.5e-7\nmain;d 1e+06"),
            "main;a 31\nmain;b 0.57\nmain;c 0.00000025\nmain;d 1000000\n");
  EXPECT_EQ(ReadAloud("a 9223372036854775807"), "a 9223372036854775807\n");
  EXPECT_EQ(ReadAloud("a 9000000000000000000\nb 0.25"),
            "a 9000000000000000000\nCounts too small beside the others became 0: 1.");
}

TEST(FoldedInput, StrayLinesAreSkippedAndCounted) {
  EXPECT_EQ(ReadAloud("Profiling started\nmain;a 3\nmain;b -1\nmain;c nan\nmain;cu"),
            "main;a 3\nSkipped 4 lines without a stack and a count of 0 or more: line 1 ends in "
            "\"started\".");
  EXPECT_THAT(ReadAloud("Dear all,\nwe meet in room 12\nat noon.\n"),
              testing::StartsWith("not pprof or folded text: line 1"));
}

TEST(FoldedInput, CountsThatCannotBeToldAreRefused) {
  EXPECT_THAT(ReadAloud("main;a 1\nmain;b 1,234"), testing::StartsWith("line 2 ends in \"1,234\""));
  EXPECT_THAT(ReadAloud("a 1\nb 99999999999999999999"), testing::StartsWith("line 2 has a count"));
}

TEST(FoldedInput, TwoColumnsAreAComparison) {
  const Profile profile = DecodeFolded("main;a 10 40\nmain;worker 7 0 2\n").value();

  EXPECT_EQ(profile.types[profile.default_type].name, "after");
  EXPECT_EQ(TotalOf(profile, 0), 10);
  EXPECT_EQ(TotalOf(profile, 1), 42);
  EXPECT_EQ(ReadAloud("main 5\nmain;worker 1 10\nmain;worker 2 20"),
            "main 5\nmain;worker 1; 10\nmain;worker 2; 20\n");
}

TEST(FoldedInput, WhatWeWriteIsNoCommentOrComparison) {
  const std::string text = EncodeFolded(MakeProfile({{"# 1;worker 7", {3000}}}));

  EXPECT_EQ(text, "\\x23 1;worker 7; 3\n");
  EXPECT_EQ(ReadAloud(text), text);
}

TEST(FoldedInput, ScalingNoticesOverflow) {
  Profile profile = DecodeFolded("a 9000000000000000000").value();

  EXPECT_FALSE(ScaleToUnit(profile, FractionUnitOf("thousandths")).ok());
}

TEST(NegativeValues, CancelWithinACallPathAndItsLabels) {
  const Profile increases =
      IncreasesOf(MakeProfile({{"a@new", {9000}, {{"thread", "x"}}},
                               {"a@old", {-2000}, {{"thread", "x"}, {"pprof::base", "true"}}},
                               {"b", {-4000}}},
                              {{"cpu", "nanoseconds"}}));

  EXPECT_EQ(EncodeFolded(increases), "a 7\n");
  EXPECT_THAT(increases.LabelKeys(), testing::ElementsAre("thread"));
  EXPECT_THAT(increases.comments.at(0), testing::HasSubstr("cpu +3000 (+7000, -4000) nanoseconds"));
}

TEST(ForeignFormats, AreNamed) {
  using std::string_literals::operator""s;
  const std::pair<std::string, const char*> cases[] = {
      {"FLR\0\0\2\0\1"s, "(JFR) recording; async-profiler's jfrconv converts it"},
      {Gzip("FLR\0\0\2\0\1"s), "once gunzipped, it is a Java Flight Recorder"},
      {"PERFILE2h\0"s, "stackcollapse -i 'in put' >"},
      {std::string(8, '\0') + "\3" + std::string(23, '\0'), "pprof -proto"},
      {"heap profile: 12: 1277952 [36: 7938176] @ heap/1048576\n", "pprof -proto"},
      {"goroutine profile: total 1\n1 @ 0x442df1\n", "pprof -proto"},
      {"--- contention:\ncycles/second=25\n", "pprof -proto"},
      {"# ========\n#\nmy app 38/39 [001] 12.97:  10 cpu-clock: \n\t4011 f+0x1 (/a)\n",
       "perf script"},
      {"app 38 cycles:\n\t4011 f (/a)\n", "perf script"},
      {"\xef\xbb\xbf{\n \"nodes\": [{\"callFrame\": {}, \"hitCount\": 0}]}", ".cpuprofile"},
      {R"({"shared":{"frames":[]},"profiles":[{"type":"evented"}]})", "speedscope file of events"},
      {R"([{"ph":"X"}])", "JSON"},
      {"<?xml version=\"1.0\"?>\n<svg>", "SVG"},
      {"File: m\nType: cpu\nShowing nodes\n", "report that pprof printed"},
      {"\x28\xb5\x2f\xfd", "zstd -dc"},
  };
  for (const auto& [content, words] : cases)
    EXPECT_THAT(ReadAloud(content), testing::HasSubstr(words));
}

TEST(ForeignFormats, AreNotSeenInFoldedText) {
  for (const char* text : {"<module> (a.py:2);f (a.py:1) 3\n", "{main};f 3\n", "[main tid=3];f 3\n",
                           "goroutine 1;f 3\n", "<html_parser>;f 3\n", "FLR;f 3\n"}) {
    EXPECT_EQ(ReadAloud(text), text);
  }
}

}  // namespace
}  // namespace everflame
