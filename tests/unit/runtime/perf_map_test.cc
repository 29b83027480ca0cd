#include "userspace/runtime/jit/perf_map.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <random>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

namespace fs = std::filesystem;

class PerfMapTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "perf-map-XXXXXX";
    root_ = mkdtemp(pattern.data());
    fs::create_directory(root_ / "tmp");
    path_ = root_ / "tmp/perf-1.map";
    Follow({});
  }
  void TearDown() override { fs::remove_all(root_); }

  void Follow(PerfMapLimits limits) {
    map_.emplace(std::make_shared<RootDirectory>(*RootDirectory::Open(root_)), "/tmp/perf-1.map",
                 limits);
  }
  void Write(std::string_view text) { std::ofstream(path_) << text; }
  void Append(std::string_view text) { std::ofstream(path_, std::ios::app) << text; }
  void SetModified(time_t seconds) {
    const std::array<timespec, 2> times = {{{seconds, 0}, {seconds, 0}}};
    ASSERT_EQ(utimensat(AT_FDCWD, path_.c_str(), times.data(), 0), 0);
  }
  std::string Name(uint64_t address, int64_t unix_ns = UnixNs()) {
    const auto code = map_->Find(address, unix_ns);
    return code ? code->name : "none";
  }
  std::string Latest(uint64_t address) { return Name(address, PerfMap::kLatest); }

  static std::string Lines(int count, int addresses, std::string_view prefix) {
    std::string text;
    for (int i = 0; i < count; ++i)
      text += fmt::format("{:x} 10 {}{}\n", i % addresses * 16, prefix, i);
    return text;
  }

  fs::path root_;
  fs::path path_;
  std::optional<PerfMap> map_;
};

TEST_F(PerfMapTest, ReadsEverySpellingAndCountsBadLines) {
  Write(
      "1000 10 plain\n0x00002000 0X1F JS:*größe a.js, b \r\n\nABC0\t10\tupper\n"
      "xyz 10 bad\n3000 10\n3000\n-1 10 bad\nffffffffffffffff 2 wraps\n4000 10 " +
      std::string(100'000, 'x') + "\n5000 10 last\n");
  map_->Poll();

  EXPECT_EQ(Name(0x100f), "plain");
  EXPECT_EQ(Name(0x1010), "none");
  EXPECT_EQ(Name(0x201e), "JS:*größe a.js, b ");
  EXPECT_EQ(Name(0xabc0), "upper");
  EXPECT_EQ(Name(0x4000), "none");
  EXPECT_EQ(Name(0x5000), "last");
  EXPECT_EQ(map_->bad_lines(), 6);
  EXPECT_STREQ(map_->Find(0x1000, 0)->mapping, "[jit]");
}

TEST_F(PerfMapTest, GivesTheLineThatHeldWhenTheSampleWasTaken) {
  Write("1000 100 A\n");
  SetModified(10);
  map_->Poll();
  const auto first = map_->Find(0x1000, 15 * kSecond);
  Append("1000 100 B\n2000 10 fresh\n");
  SetModified(20);
  map_->Poll();
  Append("1080 100 C\n");
  SetModified(30);
  map_->Poll();

  EXPECT_EQ(map_->Find(0x1090, 19 * kSecond), first);
  EXPECT_EQ(Name(0x1090, 20 * kSecond), "B");
  EXPECT_EQ(Name(0x1090, 30 * kSecond), "C");
  EXPECT_EQ(Name(0x1010, 30 * kSecond), "B");
  EXPECT_EQ(Name(0x2000, 15 * kSecond), "fresh");
}

TEST_F(PerfMapTest, AgreesWithPaintingEachAddress) {
  std::mt19937 random(1);
  std::vector<std::string> painted(600, "none");
  for (int round = 0; round < 200; ++round) {
    for (unsigned line = random() % 4; line > 0; --line) {
      const size_t start = random() % 500;
      const size_t size = random() % 80;
      const std::string name = fmt::format("f{}.{}", round, line);
      Append(fmt::format("{:x} {:x} {}\n", start, size, name));
      std::fill_n(&painted[start], size, name);
    }
    map_->Poll();
    for (size_t i = 0; i < painted.size(); ++i) ASSERT_EQ(Name(i), painted[i]) << round;
  }
}

TEST_F(PerfMapTest, WaitsForTheEndOfACutLine) {
  for (const char c : std::string_view("1000 10 whole")) {
    Append({&c, 1});
    ASSERT_EQ(Latest(0x1000), "none");
  }
  Append("\n");

  EXPECT_EQ(Latest(0x1000), "whole");
  EXPECT_EQ(map_->bad_lines(), 0);
}

TEST_F(PerfMapTest, NoticesRewritesOfAnyLength) {
  EXPECT_EQ(Latest(0x1000), "none");
  Write("1000 10 first\n2000 10 gone\n");
  EXPECT_EQ(Latest(0x2000), "gone");
  Write("1000 10 short\n");
  EXPECT_EQ(Latest(0x1000), "short");
  EXPECT_EQ(Latest(0x2000), "none");
  Write("1000 10 equal\n");
  EXPECT_EQ(Latest(0x1000), "equal");
  Write("1000 10 longer\n3000 10 more\n");
  EXPECT_EQ(Latest(0x1000), "longer");
  fs::remove(path_);
  EXPECT_EQ(Latest(0x1000), "longer");
  Write("1000 10 replaced\n");
  EXPECT_EQ(Latest(0x1000), "replaced");
  EXPECT_EQ(map_->bad_lines(), 0);
}

TEST_F(PerfMapTest, NoticesOneChangedByteInALongFile) {
  std::string text = Lines(50'000, 50'000, "a");
  Write(text);
  SetModified(10);
  map_->Poll();
  text[text.find(" a1500\n") + 1] = 'b';
  Write(text);
  map_->Poll();

  EXPECT_EQ(Latest(1500 * 16), "b1500");
}

TEST_F(PerfMapTest, IgnoresTheMapOfAnEarlierProcess) {
  Follow({.not_before_unix_ns = 20 * kSecond});
  Write("1000 10 stale\n");
  SetModified(10);
  EXPECT_EQ(Latest(0x1000), "none");
  Write("1000 10 own\n");
  EXPECT_EQ(Latest(0x1000), "own");
}

TEST_F(PerfMapTest, ResolvesLinksInsideTheRoot) {
  fs::create_directory(root_ / "elsewhere");
  std::ofstream(root_ / "real.map") << "1000 10 inside\n";
  fs::remove(root_ / "tmp");
  fs::create_symlink("/elsewhere", root_ / "tmp");
  fs::create_symlink(root_ / "real.map", root_ / "elsewhere/perf-1.map");
  EXPECT_EQ(Latest(0x1000), "none");  // That path exists only outside the root.

  fs::remove(root_ / "elsewhere/perf-1.map");
  fs::create_symlink("../../../real.map", root_ / "elsewhere/perf-1.map");
  EXPECT_EQ(Latest(0x1000), "inside");
}

TEST_F(PerfMapTest, ReadsOnlyRegularFiles) {
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  EXPECT_EQ(Latest(0), "none");

  PerfMap device(std::make_shared<RootDirectory>(*RootDirectory::Open("/")), "/dev/zero");
  EXPECT_EQ(device.Find(0, PerfMap::kLatest), nullptr);
  EXPECT_EQ(device.bad_lines(), 0);
}

TEST_F(PerfMapTest, ReadsAMillionLinesInStepsAndKeepsOnlyTheLiveOnes) {
  Write(Lines(1'000'000, 1000, "f"));
  int polls = 0;
  for (; Name(0) == "none" && polls < 100; ++polls) map_->Poll();

  EXPECT_GT(polls, 5);
  EXPECT_EQ(Name(0), "f999000");
  EXPECT_LT(map_->MemoryBytes(), 300'000);
  EXPECT_EQ(map_->dropped_entries(), 0);
}

TEST_F(PerfMapTest, KeepsSampledAndRecentEntriesWithinItsLimit) {
  Follow({.max_memory_bytes = 100'000});
  Write("f00000 10 hot\n");
  for (int poll = 0; poll < 3; ++poll) map_->Poll();
  ASSERT_EQ(Name(0xf00000), "hot");
  for (int i = 0; i < 2000; ++i) {
    Append(fmt::format("{:x} 10 f{}\n", i * 16, i));
    if (i % 50 == 0) map_->Poll();
  }

  EXPECT_EQ(Latest(1999 * 16), "f1999");
  EXPECT_EQ(Name(0xf00000), "hot");
  EXPECT_EQ(Name(0), "none");
  EXPECT_LE(map_->MemoryBytes(), 100'000);
  EXPECT_GT(map_->dropped_entries(), 1000);
}

}  // namespace
}  // namespace everflame
