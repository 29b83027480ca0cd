#include <nlohmann/json.hpp>

#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/frame_kind.h"
#include "userspace/render/format.h"

namespace everflame {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

// What a browser takes for the content of the page's data element.
json DataOfPage(const std::string& page) {
  const size_t start = page.find('>', page.find("<script id=\"profile\"")) + 1;
  return json::parse(page.substr(start, page.find('<', start) - start));
}

FrameKind KindOf(std::string_view frame, std::string_view source = "", bool inlined = false) {
  Profile profile = MakeProfile({{std::string(frame), {1}}});
  profile.functions[0].file = profile.strings.size();
  profile.strings.emplace_back(source);
  Profile::Location& location = profile.locations[0];
  if (inlined) location.lines.emplace_back();
  return KindOfFrame(profile, location, location.lines[0]);
}

TEST(Format, FollowsTheExtensionOrTheName) {
  EXPECT_EQ(FormatOfPath("a.pb.gz").value(), Format::kPprof);
  EXPECT_EQ(FormatOfPath("a.html/b.pprof").value(), Format::kPprof);
  EXPECT_EQ(FormatOfPath("A.HTML").value(), Format::kHtml);
  EXPECT_EQ(FormatOfPath("-").value(), Format::kFolded);
  EXPECT_EQ(FormatOfPath("a.speedscope.json").value(), Format::kSpeedscope);
  EXPECT_THAT(ErrorOf(FormatOfPath("a.svg")), HasSubstr("end it in .html"));
  EXPECT_EQ(FormatOfName("speedscope").value(), Format::kSpeedscope);
  EXPECT_THAT(ErrorOf(FormatOfName("svg")), HasSubstr("use pprof"));
}

TEST(Speedscope, HasAProfileForEachThreadHeaviestFirst) {
  const Profile profile =
      MakeProfile({{"main;a", {10}, {{"process", "app"}, {"thread", "app"}, {"tid", "1"}}},
                   {"run;a", {30}, {{"process", "app"}, {"thread", "pool"}, {"tid", "2"}}},
                   {"idle", {0, 5}, {{"tid", "3"}}}});
  const json file = json::parse(Render(profile, Format::kSpeedscope, "title"));

  EXPECT_EQ(file["shared"]["frames"].dump(),
            R"([{"name":"a"},{"name":"idle"},{"name":"main"},{"name":"run"}])");
  ASSERT_EQ(file["profiles"].size(), 2U);
  EXPECT_EQ(file["profiles"][0], json::parse(R"json({"type": "sampled", "name": "app: pool (2)",
      "unit": "nanoseconds", "startValue": 0, "endValue": 30, "samples": [[3, 0]], "weights": [30]})json"));
}

TEST(Speedscope, KeepsTheTotalWhateverTheNames) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const Profile profile = RandomProfile(seed);
    const json file = json::parse(Render(profile, Format::kSpeedscope, "\xff\""));
    int64_t total = 0;
    for (const json& thread : file["profiles"]) {
      ASSERT_EQ(thread["samples"].size(), thread["weights"].size());
      for (const json& weight : thread["weights"]) total += weight.get<int64_t>();
    }
    ASSERT_EQ(total, TotalOf(profile, 0)) << seed;
  }
}

TEST(Html, KeepsMarkupAndPlaceholdersAsText) {
  const std::string hostile = "</script><!--<img src=x>{{script}}";
  Profile profile = MakeProfile({{hostile, {1}, {{hostile, hostile}}}}, {{hostile, hostile}});
  profile.comments = {hostile};
  const std::string page = Render(profile, Format::kHtml, hostile);

  EXPECT_THAT(page, Not(HasSubstr("<img")));
  EXPECT_EQ(DataOfPage(page)["names"][0], hostile);
  EXPECT_EQ(DataOfPage(page)["comments"][0], hostile);
}

TEST(Html, HoldsAllOfItsScripts) {
  const std::string page = Render(MakeProfile({}), Format::kHtml, "");

  EXPECT_THAT(page, HasSubstr("class FlamePainter"));
  EXPECT_THAT(page, Not(HasSubstr("\nimport ")));
}

TEST(Render, TakesAProfileWithoutSamplesOrTypes) {
  for (const Profile& profile : {Profile{}, MakeProfile({})}) {
    EXPECT_EQ(Render(profile, Format::kFolded, ""), "");
    EXPECT_EQ(json::parse(Render(profile, Format::kSpeedscope, ""))["profiles"].size(), 1U);
    EXPECT_EQ(DataOfPage(Render(profile, Format::kHtml, ""))["samples"], "");
  }
}

TEST(KindOfFrame, FollowsTheMappingTheNameAndTheSource) {
  EXPECT_EQ(KindOf("read@/lib/libc.so.6"), FrameKind::kNative);
  EXPECT_EQ(KindOf("read"), FrameKind::kOther);
  EXPECT_EQ(KindOf("std::sort"), FrameKind::kCpp);
  EXPECT_EQ(KindOf("std::sort", "", /*inlined=*/true), FrameKind::kInlined);
  EXPECT_EQ(KindOf("main.run", "main.go"), FrameKind::kGo);
  EXPECT_EQ(KindOf("schedule@[kernel]"), FrameKind::kKernel);
  EXPECT_EQ(KindOf("a::b@[jit]"), FrameKind::kJit);
  EXPECT_EQ(KindOf("A.b@[java:compiled]", "", /*inlined=*/true), FrameKind::kJavaInlined);
  EXPECT_EQ(KindOf("A.b@[java:interpreted]"), FrameKind::kJavaInterpreted);
  EXPECT_EQ(KindOf("libz.so+0x1a2b0@/lib/libz.so"), FrameKind::kUnnamed);
  EXPECT_EQ(KindOf("[truncated]"), FrameKind::kTruncated);
}

}  // namespace
}  // namespace everflame
