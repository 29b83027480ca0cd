#include "userspace/profile/schema.h"

#include "tests/unit/profile/heap_window.h"
#include "userspace/base/clock.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/frame_owner.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/view/view.h"

namespace everflame::schema_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Profile Sum(const std::vector<Profile>& parts) {
  ProfileMerger merger;
  for (const Profile& part : parts) EXPECT_TRUE(merger.Add(part).ok());
  return std::move(merger).Build();
}

Profile ThroughPprof(const Profile& profile) {
  return DecodePprof(EncodeUncompressedPprof(profile)).value();
}

Profile Heap(int64_t start_s, int64_t seconds, int64_t bytes, const std::string& node = "") {
  return HeapWindow(start_s * kSecond, seconds * kSecond, {{"main", {1, bytes}, {{"node", node}}}});
}

TEST(Schema, GivesAnUnknownTypeNoUnitButAStoreName) {
  EXPECT_EQ(schema::FindType("heap"), std::nullopt);
  EXPECT_EQ(schema::StoreTypeOf({"my-heap", "bytes"}).GrafanaId(), "my_heap:my_heap:bytes::");
  EXPECT_EQ(schema::StoreTypeOf(*schema::FindType("alloc_space")).GrafanaId(),
            "memory:alloc_space:bytes:space:bytes");
}

TEST(Schema, KnowsAnEventOnlyByItsShortName) {
  EXPECT_EQ(schema::EventsOf("wall"), "cpu,offcpu");
  EXPECT_EQ(schema::EventsOf("alloc"), "alloc");
  for (const char* name : {"alloc_space", "samples", ""}) EXPECT_EQ(schema::EventsOf(name), "");
}

TEST(Schema, LetsOnlyLabelsOfTargetsNameASeries) {
  const Profile profile = Heap(1, 1, 1);
  for (const char* name : {"service_name", "pod", "team"}) {
    EXPECT_TRUE(schema::DescribeLabel(name, profile.label_types).names_series()) << name;
  }
  for (const char* name : {"pid", "state", "span_id", "fiber"}) {
    EXPECT_FALSE(schema::DescribeLabel(name, profile.label_types).names_series()) << name;
  }
}

TEST(Levels, AreAveragedOverTimeByTheLengthOfEachPart) {
  const Profile sum = Sum({Heap(100, 10, 1000), Heap(110, 30, 2000)});

  EXPECT_THAT(sum.samples.at(0).values, ElementsAre(2, 1750));
}

TEST(Levels, AreTheSameHoweverThePartsAreGrouped) {
  const Profile first = Sum({Heap(100, 10, 1000), Heap(110, 30, 2000)});

  EXPECT_EQ(TotalOf(Sum({ThroughPprof(first), Heap(500, 60, 500)}), 1), 1000);
}

TEST(Levels, AddUpOverWhatWasRecordedAtTheSameTime) {
  EXPECT_EQ(TotalOf(Sum({Heap(100, 10, 1000), Heap(100, 10, 200)}), 1), 1200);
}

TEST(Levels, OfAnAgentAreOfItsOwnTime) {
  EXPECT_EQ(TotalOf(Sum({Heap(100, 60, 1000, "a"), Heap(100, 10, 200, "b")}), 1), 1200);
}

TEST(Levels, OfSnapshotsWeighTheSame) {
  EXPECT_EQ(TotalOf(Sum({Heap(100, 0, 1000), Heap(200, 0, 2000)}), 1), 1500);
}

TEST(Levels, DoNotOverflowOrRoundAway) {
  constexpr int64_t kTebibyte = int64_t{1} << 40;
  EXPECT_EQ(TotalOf(Sum({Heap(1, 86400, kTebibyte), Heap(86401, 86400, kTebibyte)}), 1), kTebibyte);

  std::vector<Profile> parts;
  parts.reserve(10);
  for (int i = 1; i <= 10; ++i) {
    parts.push_back(HeapWindow(i * kSecond, kSecond, {{fmt::format("f{}", i), {0, 1}}}));
  }
  EXPECT_EQ(TotalOf(Sum(parts), 1), 1);
}

TEST(Levels, AreNotMergedWithASumOfTheSameName) {
  ProfileMerger merger;
  ASSERT_TRUE(merger.Add(Heap(1, 1, 1)).ok());

  EXPECT_THAT(Message(merger.Add(MakeProfile({}, {{"heap", "bytes"}}))), HasSubstr("as a level"));
}

TEST(OwnTypesAndLabels, SurvivePprofMergesAndViews) {
  Profile written = Heap(1, 1, 1);
  written.types[1].name = "my-heap";

  const Profile read = ApplyView(Sum({ThroughPprof(written)}), {}).value();

  EXPECT_FALSE(read.types[0].is_level);
  EXPECT_EQ(read.types[1], (Profile::ValueType{"my_heap", "bytes", true}));
  EXPECT_EQ(read.label_types, written.label_types);
  EXPECT_THAT(read.comments, IsEmpty());
}

TEST(OwnTypesAndLabels, MakeASelectionOfPartOfAProcess) {
  Profile profile = Heap(1, 1, 1);

  NoteSelection(*Selector::Parse(R"(team="a",span_id="b")"), profile);

  EXPECT_THAT(profile.omissions.selections, ElementsAre(R"({span_id="b"})"));
}

TEST(Omissions, AreReadFromTheCommentsOfOlderFiles) {
  Profile old = Heap(1, 1, 1);
  old.comments = {
      "samples lost (ring_full): 12",
      "discarded (names): 1",
      "discarded for the memory limit (dwarf): 2",
      "stacks truncated (too_deep): 3",
      "These peers did not reply: http://a,http://b",
      "Did not reply: http://b, http://c",
      ("-p leaves out the children that were already running: sh (7); add --children to "
       "include them"),
      "This holds only the samples that match {state=\"lock\"}",
      "samples lost (ring_full): many"};

  const Profile read = ThroughPprof(old);

  EXPECT_EQ(read.omissions, (Omissions{.lost_samples = {{"ring_full", 12}},
                                       .truncated_stacks = {{"too_deep", 3}},
                                       .discarded = {{"names", 1}},
                                       .shed = {{"dwarf", 2}},
                                       .missing_peers = {"http://a", "http://b", "http://c"},
                                       .left_out_children = {"sh (7)"},
                                       .selections = {"{state=\"lock\"}"}}));
  EXPECT_THAT(read.comments, ElementsAre("samples lost (ring_full): many"));
  EXPECT_EQ(ThroughPprof(read).omissions, read.omissions);
}

TEST(Omissions, AreSummedWithinABound) {
  Profile part = Heap(1, 1, 1);
  part.omissions = {.lost_samples = {{"ring_full", 2}}, .downsampled = true};
  EXPECT_EQ(ThroughPprof(Sum({part, part})).omissions,
            (Omissions{.lost_samples = {{"ring_full", 4}}, .downsampled = true}));

  for (int i = 0; i < 1000; ++i) part.omissions.discarded[std::to_string(i)] = 1;
  const Profile sum = Sum({part});
  EXPECT_LT(sum.omissions.discarded.size(), 100U);
  EXPECT_THAT(sum.comments, ElementsAre(HasSubstr("left out")));
}

TEST(FrameOwner, OfGosPackageSlicesIsALibrary) {
  EXPECT_EQ(OwnerOf({.name = "slices.Sort", .file = "sort.go"}), Owner::kLibrary);
}

}  // namespace
}  // namespace everflame::schema_test
