#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "userspace/base/bounded_queue.h"
#include "userspace/base/byte_reader.h"
#include "userspace/base/clock.h"
#include "userspace/base/files.h"
#include "userspace/base/json_nesting.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(ByteReader, StaysFailedAfterAReadPastTheEnd) {
  ByteReader reader(AsBytes("\x01\x02\x03"));

  EXPECT_EQ(reader.Read<uint16_t>(), 0x0201);
  EXPECT_EQ(reader.Read<uint16_t>(), 0);
  reader.Seek(0);
  EXPECT_EQ(reader.Read<uint8_t>(), 0);
  EXPECT_FALSE(reader.ok());
}

TEST(ByteReader, ReadsLeb128AndRefusesAnEndlessOne) {
  EXPECT_EQ(ByteReader(AsBytes("\xe5\x8e\x26")).ReadUleb128(), 624485U);
  EXPECT_EQ(ByteReader(AsBytes("\xc0\xbb\x78")).ReadSleb128(), -123456);

  const std::string endless(64, '\x80');
  ByteReader reader(AsBytes(endless));
  reader.ReadUleb128();
  EXPECT_FALSE(reader.ok());
}

TEST(Text, ReplacesOnlyTheBytesThatAreNotUtf8) {
  EXPECT_EQ(ToValidUtf8("größe 😀"), "größe 😀");
  EXPECT_EQ(ToValidUtf8("cut\xc3"), "cut\uFFFD");
  EXPECT_EQ(ToValidUtf8("\xff-\xed\xa0\x80"), "\uFFFD-\uFFFD\uFFFD\uFFFD");  // A surrogate.
  EXPECT_EQ(ToValidUtf8("\xe0\x80\xaf"), "\uFFFD\uFFFD\uFFFD");              // An overlong slash.
}

TEST(Text, SpellsOutWhatCouldDriveATerminal) {
  EXPECT_EQ(ToPrintable("a\x1b[2J\n\xc2\x9b é"), "a\\x1b[2J\\x0a\\u009b é");
}

TEST(Units, ReadsDurationsAndSizes) {
  EXPECT_EQ(*ParseDuration("1m30s"), 90 * kSecond);
  EXPECT_EQ(*ParseDuration("0.25"), 250 * kMillisecond);
  EXPECT_EQ(*ParseDuration("7d"), 7 * 86400 * kSecond);
  EXPECT_EQ(*ParseSize("512MiB"), 512 << 20);
  EXPECT_EQ(*ParseSize("2 GB"), 2'000'000'000);
  for (const char* wrong : {"", "s", "-1s", "1m30", "1.2.3s", "1e400", "99999999999d", "nan"}) {
    EXPECT_THAT(Message(ParseDuration(wrong).status()), HasSubstr("not a duration")) << wrong;
  }
}

TEST(BoundedQueue, RefusesWhatDoesNotFitAndKeepsOrder) {
  BoundedQueue<std::string> queue(10);
  std::string first = "first", second = "second";

  EXPECT_TRUE(queue.TryPush(first, 8));
  EXPECT_FALSE(queue.TryPush(second, 8));
  EXPECT_EQ(queue.Pop(), "first");
  EXPECT_TRUE(queue.TryPush(second, 8));
  queue.Close();
  EXPECT_EQ(queue.Pop(), "second");
  EXPECT_EQ(queue.Pop(), std::nullopt);
}

TEST(JsonNesting, CountsOnlyOpenBracketsOutsideStrings) {
  EXPECT_FALSE(JsonNestsTooDeeply(R"({"a":[1],"b":["[{\"[{"]})", 2));
  EXPECT_TRUE(JsonNestsTooDeeply(R"({"a":[[1]]})", 2));
  EXPECT_TRUE(JsonNestsTooDeeply(R"(["]]\\",[[)", 2));
}

class Files : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string folder_ = testing::TempDir() + "everflame-XXXXXX";
};

TEST_F(Files, VisitsALastLineThatHasNoNewline) {
  ASSERT_TRUE(ReplacePrivateFileDurably(folder_ + "/lines", "a\n\nb").ok());
  std::vector<std::string> lines;

  EXPECT_TRUE(ForEachLine(folder_ + "/lines", [&](auto line) { lines.emplace_back(line); }).ok());
  EXPECT_THAT(lines, ElementsAre("a", "", "b"));
  EXPECT_THAT(Message(ReadFile(folder_ + "/lines", 3).status()), HasSubstr("limit of 3 bytes"));
}

TEST_F(Files, LinksResolveInsideARoot) {
  std::filesystem::create_directories(folder_ + "/root");
  ASSERT_TRUE(ReplacePrivateFileDurably(folder_ + "/secret", "outside").ok());
  ASSERT_TRUE(ReplacePrivateFileDurably(folder_ + "/root/secret", "inside").ok());
  std::filesystem::create_symlink("../secret", folder_ + "/root/relative");
  std::filesystem::create_symlink(folder_ + "/secret", folder_ + "/root/absolute");
  ASSERT_EQ(mkfifo((folder_ + "/root/fifo").c_str(), 0600), 0);
  const auto root = RootDirectory::Open(folder_ + "/root");

  EXPECT_EQ(*ReadAll(root->OpenRegularFile("/relative")->get(), 100), "inside");
  EXPECT_FALSE(root->OpenRegularFile("/absolute").ok());
  EXPECT_FALSE(root->OpenRegularFile("/fifo").ok());
}

TEST_F(Files, ProcEntriesAreNotRegularFiles) {
  EXPECT_FALSE(RootDirectory::Open("/")->OpenRegularFile("/proc/self/environ").ok());
}

}  // namespace
}  // namespace everflame
