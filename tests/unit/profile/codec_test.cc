#include <fstream>

#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/input_limits.h"
#include "userspace/profile/codec/load.h"
#include "userspace/profile/codec/pprof.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Protobuf by hand, so that these tests do not lean on the code that they test.
std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}
std::string Num(uint32_t field, uint64_t value) { return Varint(field << 3) + Varint(value); }
std::string Sub(uint32_t field, const std::string& bytes) {
  return Varint(field << 3 | 2) + Varint(bytes.size()) + bytes;
}

// Sparse ids, unpacked numbers, an unknown field, and location 80 without a line.
std::string ForeignPprof(const std::string& more = "") {
  return Sub(2, Num(1, 80) + Num(1, 70) + Num(2, 5)) + Sub(1, Num(1, 1) + Num(2, 2)) +
         Sub(4, Num(1, 70) + Sub(4, Num(1, 500))) +
         Sub(4, Num(1, 80) + Num(2, 9) + Num(3, 0x7010)) + Sub(5, Num(1, 500) + Num(3, 3)) +
         Sub(3, Num(1, 9) + Num(2, 0x7000) + Num(4, 0x200) + Num(5, 4)) + Sub(99, "future") +
         Sub(6, "") + Sub(6, "events") + Sub(6, "count") + Sub(6, "main") + Sub(6, "/lib/libz.so") +
         more;
}

std::string Refolded(std::string_view content) {
  const absl::StatusOr<Profile> profile = ParseProfile(content);
  return profile.ok() ? EncodeFolded(*profile) : ErrorOf(profile);
}

TEST(Pprof, RoundTrips) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    Profile profile = RandomProfile(seed);
    profile.default_type = seed % 2;
    profile.period_type = {"cpu", "nanoseconds"};
    profile.period = 10'101'010;
    profile.start_unix_ns = 1'700'000'000'000'000'000 + seed;
    profile.duration_ns = seed;
    profile.comments = {"first", "second"};
    const Profile read = ParseProfile(EncodePprof(profile)).value();

    ASSERT_EQ(Contents(read), Contents(profile)) << seed;
    const auto header = [](const Profile& p) {
      return std::tie(p.types, p.default_type, p.period_type, p.period, p.start_unix_ns,
                      p.duration_ns, p.comments);
    };
    ASSERT_TRUE(header(read) == header(profile)) << seed;
  }
}

TEST(Pprof, WritesOnlyWhatStoresAccept) {
  Profile profile = MakeProfile({{"a@/bin/a", {0, 2}}, {"b", {0, 0}}},
                                {{"off-cpu", "n:s"}, {"cpu", "nanoseconds"}});
  profile.comments = {"\xff"};
  const std::string message = EncodeUncompressedPprof(profile);

  EXPECT_THAT(message, HasSubstr(Sub(6, "off_cpu") + Sub(6, "n_s")));
  EXPECT_THAT(message, HasSubstr(Sub(6, "\uFFFD")));
  EXPECT_THAT(message, HasSubstr(Sub(3, Num(1, 1) + Num(5, 1) + Num(7, 1) + Num(8, 1) + Num(9, 1) +
                                            Num(10, 1))));
  const Profile read = DecodePprof(message).value();
  ASSERT_EQ(read.samples.size(), 1U);
  EXPECT_THAT(read.samples[0].values, ElementsAre(0, 2));
}

TEST(Pprof, ReadsAnotherProducersFile) {
  EXPECT_EQ(Refolded(ForeignPprof()), "main;libz.so+0x210 5\n");
  EXPECT_EQ(Refolded(Gzip(ForeignPprof())), "main;libz.so+0x210 5\n");
}

TEST(Pprof, DefaultsToTheLastTypeAndKeepsTypeNamesDistinct) {
  const std::string type = Sub(1, Num(1, 1));
  const Profile profile = DecodePprof(type + type + Sub(6, "") + Sub(6, "x")).value();

  EXPECT_EQ(profile.types.at(profile.default_type).name, "x_2");
}

TEST(Pprof, NamesEachFault) {
  const std::string whole =
      EncodeUncompressedPprof(Profile{.types = {{"a", "b"}}, .start_unix_ns = 1});
  const std::pair<std::string, const char*> cases[] = {
      {Sub(6, "x") + ForeignPprof(), "first string is not empty"},
      {Sub(6, ""), "no sample types"},
      {ForeignPprof(Sub(5, Num(1, 1) + Num(2, 77))), "string 77, but has only 5"},
      {ForeignPprof(Sub(5, Num(1, 500))), "function id 500 is zero or used twice"},
      {ForeignPprof(Sub(4, "")), "location id 0"},
      {ForeignPprof(Sub(4, Num(1, 1) + Sub(4, ""))), "function 0, which it does not have"},
      {ForeignPprof(Sub(2, Num(1, 71) + Num(2, 1))), "location 71"},
      {ForeignPprof(Sub(2, Num(2, 1) + Num(2, 1))), "2 values for 1 types"},
      {ForeignPprof(Sub(6, "cut").substr(0, 3)), "cut short"},
      {whole + whole, "several profiles joined"},
      {ForeignPprof(Sub(2, Sub(1, std::string(kMaxStackFrames + 1, 70)))), "frames in one stack"},
      {ForeignPprof(Sub(13, std::string(kMaxProfileComments + 1, 1))), "4096 comments"},
  };
  for (const auto& [message, error] : cases) EXPECT_THAT(Refolded(message), HasSubstr(error));
}

TEST(Pprof, RefusesASmallFileThatWouldSpellOutToGigabytes) {
  const std::string long_name = Sub(6, std::string(1 << 20, 'x')) + Sub(5, Num(1, 1) + Num(2, 5)) +
                                Sub(4, Num(1, 1) + Sub(4, Num(1, 1)));
  const std::string deep_stack = Sub(2, Sub(1, std::string(5000, 1)) + Num(2, 1));

  EXPECT_THAT(ErrorOf(DecodePprof(ForeignPprof(long_name + deep_stack))), HasSubstr("of names"));
}

TEST(Gzip, HoldsItsLimitExactly) {
  for (const size_t size : {size_t{1}, size_t{32768}, size_t{17} << 20}) {
    const std::string content(size, 'x');
    const std::string compressed = Gzip(content);

    EXPECT_TRUE(Gunzip(compressed, size).value() == content);
    EXPECT_THAT(ErrorOf(Gunzip(compressed, size - 1)), HasSubstr("larger than the limit"));
  }
}

TEST(Gzip, ReadsSeveralMembersAndNoticesDamage) {
  std::string compressed = Gzip("a 1\n");
  EXPECT_EQ(Refolded(compressed + Gzip("") + compressed), "a 2\n");
  EXPECT_THAT(Refolded(compressed.substr(0, compressed.size() - 1)), HasSubstr("cut short"));
  compressed[compressed.size() - 6] ^= 1;  // In the checksum.
  EXPECT_THAT(Refolded(compressed), HasSubstr("damaged"));
}

TEST(Folded, SumsBeforeItRoundsToMicroseconds) {
  const Profile profile = MakeProfile({{"z", {1500}},
                                       {"a;b", {400}, {{"tid", "1"}}},
                                       {"a;b@libb.so", {400}, {{"tid", "2"}}},
                                       {"brief", {499}},
                                       {"", {7000}}});

  EXPECT_EQ(EncodeFolded(profile), "[no stack] 7\na;b 1\nz 2\n");
}

TEST(Folded, ExpandsInlinedCallsAndKeepsNamesInTheirPlace) {
  ProfileBuilder builder(std::vector<Profile::ValueType>{{"alloc_space", "bytes"}});
  const auto line = [&](const char* name) {
    return Profile::Line{builder.AddFunction({builder.AddString(name)})};
  };
  const Profile::Id stack[] = {builder.AddLocation({.lines = {line("in;ner"), line("out\ner")}})};
  const int64_t bytes[] = {4096};
  builder.AddSample(builder.AddStack(stack), builder.AddLabels({}), bytes);

  EXPECT_EQ(EncodeFolded(builder.profile()), "out\\x0aer;in:ner 4096\n");
}

TEST(Folded, RoundTripsWithItsTotal) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const Profile profile = RandomProfile(seed);
    const Profile read = ParseProfile(EncodeFolded(profile)).value();

    ASSERT_EQ(TotalOf(read, 0) * 1000, TotalOf(profile, 0)) << seed;
    ASSERT_EQ(Contents(ParseProfile(EncodeFolded(read)).value()), Contents(read)) << seed;
  }
}

TEST(Folded, ReadsWhatEditorsAndOtherToolsWrite) {
  for (const char* text :
       {"a;f(int, int) 3",
        "\xef\xbb\xbf"
        "a;f(int, int) 1\r\n\r\na;f(int, int) 2\r\n",
        "a;f(int, int) 1\ra;f(int, int) 2\r", "# a comment\n  a; f(int, int);\t3  \n"}) {
    EXPECT_EQ(Refolded(text), "a;f(int, int) 3\n") << text;
  }
}

TEST(Folded, ErrorsGiveTheLine) {
  for (const std::string line : {"a;b", "a 1.5x", "a -1", "7"}) {
    EXPECT_THAT(Refolded("# a 1\n\n" + line), HasSubstr("line 3 ends in")) << line;
  }
}

TEST(ParseProfile, ExplainsWhatItCannotRead) {
  EXPECT_THAT(Refolded(" \n"), HasSubstr("empty"));
  EXPECT_THAT(Refolded("\xff\xfe"
                       "a"),
              HasSubstr("UTF-16"));
  EXPECT_THAT(Refolded("<!doctype html>"), HasSubstr("cannot be read back"));
  EXPECT_THAT(Refolded(std::string("\177ELF\2\1\1\0", 8)), HasSubstr("not pprof or folded"));
}

TEST(ParseProfile, MutatedInputIsRefusedOrGivesASoundProfile) {
  std::mt19937 random(2);
  int accepted = 0;
  for (uint32_t seed = 0; seed < 40; ++seed) {
    const Profile original = RandomProfile(seed);
    for (const std::string& content :
         {EncodeUncompressedPprof(original), EncodePprof(original), EncodeFolded(original)}) {
      for (int i = 0; i < 50; ++i) {
        const absl::StatusOr<Profile> profile = ParseProfile(Mutate(content, random));
        ASSERT_EQ(ErrorOf(profile), ToPrintable(ErrorOf(profile)));
        if (!profile.ok()) continue;
        ++accepted;
        ASSERT_LE(Contents(*profile).size(), profile->samples.size());  // It checks each id.
        ASSERT_EQ(ErrorOf(DecodePprof(EncodeUncompressedPprof(*profile))), "no error");
      }
    }
  }
  EXPECT_GT(accepted, 500);
}

TEST(LoadProfile, ErrorsNameTheFile) {
  const std::string path = testing::TempDir() + fmt::format("bad-{}.folded", getpid());
  std::ofstream(path) << "a 1\na;b 1,5\n";

  EXPECT_THAT(ErrorOf(LoadProfile(path)), HasSubstr(path + ": line 2"));
  std::remove(path.c_str());
  EXPECT_THAT(ErrorOf(LoadProfile(path)), HasSubstr(path));
}

}  // namespace
}  // namespace everflame
