#include "userspace/targets/files/binary_cache.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

class BinaryCacheTest : public testing::Test {
 protected:
  static constexpr size_t kRuleBytes = 1 << 20;  // So files of up to 256 KiB are copied.
  static constexpr size_t kLargeBytes = 300 << 10;

  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  // A real program that ends in `mark`. Its build ID is always the same.
  std::string Write(const std::string& name, char mark, size_t size = 128 << 10) const {
    std::string bytes = ReadFile("/bin/true", size).value();
    bytes.resize(size, mark);
    const std::filesystem::path path = folder_ + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << bytes;
    return path;
  }

  BinaryCache::Opened Open(const std::string& path, int64_t unix_ns = INT64_MAX) {
    struct stat status{};
    stat(path.c_str(), &status);
    return cache_.Open({.thread = getpid(), .root = root_.root, .unix_ns = unix_ns},
                       {.inode = status.st_ino, .path = path});
  }

  // 0 if it cannot be read.
  static char MarkOf(const BinaryCache::Opened& opened) {
    const ElfFile* elf = opened.binary->file->elf.get();
    std::array<uint8_t, 1> mark{};
    if (elf != nullptr) elf->Read(elf->size() - 1, mark);
    return static_cast<char>(mark[0]);
  }

  // Until the clock that stamps files has moved on.
  static void AwaitTick() { usleep(20'000); }

  std::string folder_ = testing::TempDir() + "binaries-XXXXXX";
  BinaryCache cache_{/*max_descriptors=*/4, kRuleBytes, /*max_files=*/16};
  BinaryCache::Root root_ = cache_.OpenRoot(getpid()).value();
};

TEST_F(BinaryCacheTest, ParsesEqualBytesOnceAndKeepsTheirPaths) {
  const auto first = Open(Write("one/tool", 'a'));
  const auto second = Open(Write("two/tool", 'a'));
  const auto other = Open(Write("three/tool", 'b'));

  EXPECT_EQ(second.binary->table, first.binary->table);
  EXPECT_EQ(&second.binary->file->named_as(), first.binary->file.get());
  EXPECT_EQ(second.binary->file->path, folder_ + "/two/tool");
  EXPECT_NE(other.binary->table, first.binary->table);
}

TEST_F(BinaryCacheTest, TellsFilesApartThatDifferOnlyBetweenTheFingerprintsPages) {
  const auto first = Open(Write("one", 'a'));
  const std::string path = Write("two", 'a');
  std::fstream(path).seekp(120 << 10).put('b');

  EXPECT_NE(Open(path).binary->table, first.binary->table);
}

TEST_F(BinaryCacheTest, NeverGivesNewBytesForAFileThatWasRewritten) {
  const auto small = Open(Write("small", 'a'));
  const auto large = Open(Write("large", 'a', kLargeBytes));
  const auto written = std::filesystem::last_write_time(folder_ + "/large");
  AwaitTick();

  EXPECT_EQ(MarkOf(Open(Write("small", 'b'))), 'b');
  std::filesystem::last_write_time(Write("large", 'b', kLargeBytes), written);
  EXPECT_EQ(MarkOf(Open(folder_ + "/large")), 'b');

  EXPECT_EQ(MarkOf(small), 'a');
  EXPECT_EQ(MarkOf(large), 0);
}

TEST_F(BinaryCacheTest, RefusesAFileThatWasWrittenAfterTheSample) {
  const int64_t sample_ns = UnixNs();
  AwaitTick();
  const std::string path = Write("tool", 'a');

  EXPECT_EQ(MarkOf(Open(path, sample_ns)), 0);
  EXPECT_EQ(MarkOf(Open(path, UnixNs())), 'a');
}

TEST_F(BinaryCacheTest, StillReadsALargeFileThatWasDeleted) {
  const auto opened = Open(Write("large", 'a', kLargeBytes));
  AwaitTick();

  std::filesystem::remove(folder_ + "/large");

  EXPECT_EQ(MarkOf(opened), 'a');
}

TEST_F(BinaryCacheTest, ReadsMoreFilesThanItHasDescriptorsAndRecoversFromAShortage) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = descriptors();
  std::map<char, BinaryCache::Opened> opened;
  for (char mark = 'a'; mark <= 'j'; ++mark) opened[mark] = Open(Write({mark}, mark, kLargeBytes));
  for (const auto& [mark, file] : opened) EXPECT_EQ(MarkOf(file), mark);
  EXPECT_LE(descriptors(), before + 4);

  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit none{0, limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const char mark_in_shortage = MarkOf(opened['a']);
  setrlimit(RLIMIT_NOFILE, &limit);
  usleep(200'000);
  cache_.EndDrain();

  EXPECT_EQ(mark_in_shortage, 0);
  EXPECT_GT(cache_.descriptors()->shortages(), 0U);
  EXPECT_EQ(opened['a'].binary->file->elf->recoveries(), 1U);
  EXPECT_EQ(MarkOf(opened['a']), 'a');
}

TEST_F(BinaryCacheTest, LeavesPlacesForOtherContainers) {
  std::vector<BinaryCache::Opened> mapped;
  const auto readable_of_20 = [&] {
    int readable = 0;
    for (int i = 0; i < 20; ++i) {
      const auto mark = static_cast<char>(mapped.size() + 1);
      mapped.push_back(Open(Write(std::to_string(mapped.size()), mark)));
      readable += MarkOf(mapped.back()) == mark ? 1 : 0;
    }
    return readable;
  };

  EXPECT_EQ(readable_of_20(), 12);
  root_ = {};
  EXPECT_EQ(readable_of_20(), 3);
}

TEST_F(BinaryCacheTest, KeepsAnUnusedFileForAWhile) {
  const std::weak_ptr<Binary> unused = Open(Write("tool", 'a')).binary;

  cache_.Trim(MonotonicNs() + 10 * kSecond);
  EXPECT_FALSE(unused.expired());
  cache_.Trim(MonotonicNs() + 100 * kSecond);
  EXPECT_TRUE(unused.expired());
}

}  // namespace
}  // namespace everflame
