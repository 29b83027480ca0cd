#include "userspace/history/history.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "tests/unit/profile/test_profiles.h"
#include "userspace/base/files.h"
#include "userspace/history/queries.h"
#include "userspace/profile/load.h"

namespace everflame {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<int64_t>;

constexpr int64_t kMidnight = int64_t{1'772'323'200} * kSecond;  // 2026-03-01.
constexpr int64_t kWindow = 10 * kSecond;
constexpr int64_t kHour = 3600 * kSecond;
constexpr UnixRange kAlways{0, 2 * kMidnight};

int64_t At(int64_t window) { return kMidnight + window * kWindow; }
UnixRange Windows(int64_t first, int64_t end) { return {At(first), At(end)}; }

Numbers Sequence(int64_t first, int64_t end) {
  Numbers numbers;
  while (first < end) numbers.push_back(first++);
  return numbers;
}

// Each window has one sample that says which it is.
Profile NumberedWindow(int64_t number, int64_t start_unix_ns) {
  Profile window = MakeProfile({{"main;work", {1000, 7}, {{"thread", "steady"}, {"tid", "1"}}},
                                {"main;mark", {1, 0}, {{"window", std::to_string(number + 1)}}}});
  window.start_unix_ns = start_unix_ns;
  window.duration_ns = kWindow;
  return window;
}

class Store : public testing::Test {
 protected:
  void SetUp() override {
    // A kill leaves the page cache alone, so waiting for a real disk would prove nothing more.
    std::string pattern = "/dev/shm/everflame-history-XXXXXX";
    scratch_ = mkdtemp(pattern.data());
    options_ = {.directory = scratch_ / "data", .types = CpuAndOffCpu()};
  }
  void TearDown() override { fs::remove_all(scratch_); }

  void Reopen(int64_t now_window = 0) {
    store_ = nullptr;
    store_ = HistoryStore::Open(options_, {At(now_window), now_window * kWindow}).value();
  }

  void Append(int64_t first, int64_t end, int64_t clock_error_ns = 0) {
    for (int64_t i = first; i < end; ++i) {
      store_->Append(NumberedWindow(i, At(i) + clock_error_ns),
                     {At(i + 1) + clock_error_ns, (i + 1) * kWindow});
    }
  }

  // The windows in the answer, each as often as it was counted.
  Numbers Found(UnixRange range = kAlways) {
    const Profile profile = QueryProfile(*store_, range, {}).value().content;
    Numbers found;
    for (const Profile::Sample& sample : profile.samples) {
      const std::string mark = profile.LabelValue(sample, "window");
      if (!mark.empty()) found.insert(found.end(), sample.values[0], std::stoll(mark) - 1);
    }
    std::sort(found.begin(), found.end());
    EXPECT_EQ(TotalOf(profile, 0), 1001 * std::ssize(found));
    EXPECT_EQ(profile.duration_ns, kWindow * std::ssize(found));
    return found;
  }

  fs::path FileOf(uint64_t first, uint64_t end) const {
    for (const Piece& piece : store_->pieces()) {
      if (piece.first == first + 1 && piece.last == end) return Data() / piece.FileName();
    }
    return {};
  }

  fs::path Data() const { return options_.directory; }

  int64_t BytesOnDisk() const {
    int64_t bytes = 0;
    for (const auto& entry : fs::directory_iterator(Data())) {
      if (entry.path().extension() == ".version") continue;
      bytes += HistoryDirectory::DiskBytes(static_cast<int64_t>(entry.file_size()));
    }
    return bytes;
  }

  fs::path scratch_;
  HistoryOptions options_;
  std::unique_ptr<HistoryStore> store_;
};

TEST_F(Store, AnswersEachRangeWithTheWindowsWhoseMiddleItHolds) {
  Reopen();
  Append(0, 400);
  Reopen(400);
  ASSERT_FALSE(FileOf(0, 360).empty());

  std::mt19937 random(1);
  for (int round = 0; round < 10; ++round) {
    const int64_t first = static_cast<int64_t>(random() % 390);
    const int64_t end = first + 1 + static_cast<int64_t>(random() % (400 - first));
    const UnixRange range{At(first) + 4 * kSecond, At(end) + 4 * kSecond};
    EXPECT_EQ(Found(range), Sequence(first, end));
    const UnixRange covered = QueryTimeline(*store_, range, kHour * 2, {}).value().covered;
    EXPECT_EQ(std::pair(covered.from_ns, covered.to_ns), std::pair(At(first), At(end)));
  }
  EXPECT_EQ(Found(), Sequence(0, 400));
  EXPECT_THAT(Found({At(7) + kSecond, At(7) + 2 * kSecond}), ElementsAre(7));
  EXPECT_THAT(Found(Windows(400, 500)), ElementsAre());
}

TEST_F(Store, SharesTotalsAmongStepsAndLosesNothingToRounding) {
  Reopen();
  Append(0, 3);
  const SampleFilter filter{Selector::Parse("thread=\"steady\"").value(), {{"thread"}}};

  const Timeline timeline = QueryTimeline(*store_, Windows(0, 3), 15 * kSecond, filter)->content;

  const Timeline::Points expected{{kMidnight + 15 * kSecond, {1500, 10}}, {At(3), {1500, 11}}};
  ASSERT_EQ(timeline.series.size(), 1U);
  EXPECT_EQ(timeline.series.at({{"thread", "steady"}}), expected);
}

TEST_F(Store, GivesUpOldDetailBeforeOldTimeWhenDiskIsShort) {
  options_.max_disk_bytes = int64_t{60} * 4096;
  Reopen();
  for (int64_t i = 0; i < 800; ++i) {
    Append(i, i + 1);
    if (i % 16 == 0) {
      ASSERT_LE(BytesOnDisk(), options_.max_disk_bytes);
    }
  }

  EXPECT_EQ(store_->stats().disk_bytes, BytesOnDisk());
  EXPECT_EQ(Found(), Sequence(0, 800));
  EXPECT_THAT(Found(Windows(790, 792)), ElementsAre(790, 791));
  EXPECT_EQ(Found(Windows(72, 73)), Sequence(60, 120));
}

TEST_F(Store, KeepsABoundedHistoryInMemoryWithoutADirectory) {
  options_.directory.clear();
  options_.max_memory_bytes = 30'000;
  Reopen();
  Append(0, 200);

  EXPECT_LE(store_->stats().memory_bytes, options_.max_memory_bytes);
  EXPECT_GT(store_->stats().evicted_from_memory, 0U);
  EXPECT_EQ(Found(), Sequence(0, 200));
}

TEST_F(Store, DeletesWhatIsPastRetentionAndNoFileOfOthers) {
  options_.retention_ns = kHour;
  Reopen();
  for (const char* name : {"notes.txt", "1-1-1-2.pb.gz", "a.tmp"}) std::ofstream(Data() / name);
  Append(0, 505);
  EXPECT_EQ(Found(), Sequence(145, 505));
  EXPECT_EQ(store_->stats().roll_ups, 84U + 8U);

  Reopen(1000);
  EXPECT_THAT(Found(), ElementsAre());
  EXPECT_EQ(std::distance(fs::directory_iterator(Data()), {}), 3 + 1);
}

TEST_F(Store, NeitherLosesNorRepeatsWindowsWhenTheClockSteps) {
  Reopen();
  Append(0, 40);
  Append(40, 80, -200 * kSecond);
  Append(80, 100, 10'000 * kHour);
  Append(100, 140);

  EXPECT_EQ(Found(), Sequence(0, 140));
  EXPECT_THAT(Found(Windows(30, 32)), ElementsAre(30, 31, 50, 51));
}

TEST_F(Store, SetsDamagedFilesAsideAndAnswersFromTheirPartsOrRollUps) {
  Reopen();
  Append(0, 20);
  fs::resize_file(FileOf(2, 3), 50);
  fs::resize_file(FileOf(6, 12), 0);
  const fs::path newest = FileOf(19, 20);
  std::fstream(newest, std::ios::in | std::ios::out).seekp(30) << "damage";
  Reopen(20);

  EXPECT_EQ(QueryTimeline(*store_, kAlways, kMidnight, {})->covered.to_ns, At(19));
  EXPECT_EQ(Found(), Sequence(0, 19));
  EXPECT_EQ(store_->stats().damaged, 3U);
  EXPECT_TRUE(fs::exists(newest.string() + ".damaged"));
  Append(20, 21);
  EXPECT_FALSE(FileOf(6, 12).empty());
}

TEST_F(Store, LetsAQueryFinishWithFilesThatExpireMeanwhile) {
  Reopen();
  Append(0, 1);
  const fs::path file = FileOf(0, 1);
  Pieces held = store_->pieces();
  Append(100'000, 100'001);

  EXPECT_TRUE(store_->Read(held.at(0), PieceSection::kStacks).ok());
  held.clear();
  EXPECT_FALSE(fs::exists(file));
}

TEST_F(Store, HoldsWindowsWhileWritesFailAndThenWritesThem) {
  Reopen();
  Append(0, 4);
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit tiny{100, limit.rlim_max};
  ASSERT_NE(signal(SIGXFSZ, SIG_IGN), SIG_ERR);
  setrlimit(RLIMIT_FSIZE, &tiny);
  Append(4, 15);
  setrlimit(RLIMIT_FSIZE, &limit);

  EXPECT_GT(store_->stats().write_errors, 0U);
  EXPECT_EQ(Found(), Sequence(0, 15));
  Append(15, 16);
  Reopen(16);
  EXPECT_EQ(Found(), Sequence(0, 16));
}

TEST_F(Store, KeepsEveryClosedWindowOnceAcrossFiftyKills) {
  options_.max_disk_bytes = int64_t{100} * 4096;  // So that kills also land in evictions.
  options_.retention_ns = 10'000 * kHour;
  auto* closed = static_cast<volatile int64_t*>(
      mmap(nullptr, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::mt19937 random(2);
  for (int kills = 0; kills < 50; ++kills) {
    store_ = nullptr;
    const int64_t first = *closed;
    const pid_t writer = fork();
    ASSERT_GE(writer, 0);
    if (writer == 0) {
      Reopen(first);
      for (; *closed < first + 30; *closed = *closed + 1) Append(*closed, *closed + 1);
      pause();
    }
    const int64_t awaited = first + static_cast<int64_t>(random() % 12);
    for (int polls = 0; *closed < awaited && polls < 100'000; ++polls) usleep(100);
    usleep(random() % 3000);
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);

    const int64_t promised = *closed;
    Reopen(promised);
    const Numbers found = Found();
    ASSERT_THAT(std::ssize(found), testing::AnyOf(promised, promised + 1));
    ASSERT_EQ(found, Sequence(0, std::ssize(found)));
    ASSERT_EQ(store_->stats().damaged, 0U);
    ASSERT_EQ(store_->stats().disk_bytes, BytesOnDisk());
    *closed = std::ssize(found);
  }
  EXPECT_GT(store_->pieces().front().windows(), 6U);
}

TEST_F(Store, IsPrivateAndRefusesASecondAgentOrANewerFormat) {
  Reopen();
  Append(0, 1);
  EXPECT_EQ(fs::status(Data()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(FileOf(0, 1)).permissions(), fs::perms(0600));
  EXPECT_THAT(ErrorOf(HistoryStore::Open(options_)), HasSubstr("another agent is using"));

  const fs::path unfinished = FileOf(0, 1).string() + ".tmp";
  store_ = nullptr;
  std::ofstream(unfinished) << "half";
  std::ofstream(Data() / "everflame-history.version") << "2\n";
  EXPECT_THAT(ErrorOf(HistoryStore::Open(options_)), HasSubstr("in format 2"));
  EXPECT_EQ(std::distance(fs::directory_iterator(Data()), {}), 3);
}

TEST_F(Store, GetsAllThatWasQueuedBeforeTheWriterEnds) {
  {
    History history(HistoryStore::Open(options_).value());
    for (int64_t i = 0; i < 20; ++i) {
      history.Consume(std::make_shared<Profile>(NumberedWindow(i, At(i))));
    }
  }
  Reopen(20);
  EXPECT_EQ(Found(), Sequence(0, 20));
}

// Never write this fixture again: it stands for the directories that users already have. It has
// windows 0 to 7, of which the first two are left only in their roll-up.
TEST_F(Store, OpensFormatOne) {
  fs::copy(EVERFLAME_HISTORY_FIXTURES "/format-1", Data());
  Reopen(8);

  EXPECT_EQ(Found(), Sequence(0, 8));
  EXPECT_EQ(Found(Windows(1, 2)), Sequence(0, 6));
  EXPECT_EQ(Found(Windows(3, 7)), Sequence(3, 7));
  const Timeline timeline =
      QueryTimeline(*store_, Windows(0, 8), kHour, {.labels = std::vector<std::string>()})->content;
  EXPECT_EQ(timeline.series.size(), 1U);
  EXPECT_THAT(timeline.series.begin()->second.at(kMidnight + kHour), ElementsAre(8008, 56));
  EXPECT_EQ(TotalOf(LoadProfile(FileOf(0, 6)).value(), 0), 6006);
  EXPECT_EQ(store_->stats().damaged, 0U);
}

// One hot stack, among threads, processes and generated functions that are each seen once.
Profile ChurningWindow(int round) {
  std::vector<TestSample> samples{
      {"main;serve;hot", {5000, 0}, {{"tid", "1"}, {"thread", "main"}, {"state", "running"}}}};
  for (int i = round * 200 + 2; i < round * 200 + 202; ++i) {
    const std::string id = std::to_string(i);
    samples.push_back({"main;job;generated" + id,
                       {i % 2, 1'000'000},
                       {{"tid", id},
                        {"pid", id},
                        {"thread", "worker-" + id},
                        {"service_name", "batch"},
                        {"state", i % 2 == 0 ? "lock" : "running"}}});
  }
  return MakeProfile(samples);
}

int64_t TotalWhere(const Profile& profile, const std::string& selector, size_t type) {
  BoundedSum sum(profile.types, {SIZE_MAX / 2, SIZE_MAX});
  sum.Add(profile, {Selector::Parse(selector).value()});
  return TotalOf(std::move(sum).Build(), type);
}

TEST(BoundedSum, StaysSmallUnderChurnWithExactTotalsAndTheHotStackWhole) {
  constexpr SizeLimit kLimit{32 << 10, 32};
  BoundedSum sum(CpuAndOffCpu(), kLimit);
  for (int round = 0; round < 20; ++round) sum.Add(ChurningWindow(round));
  const Profile profile = std::move(sum).BuildWithinLimit();

  EXPECT_LE(HeldBytes(profile), kLimit.bytes);
  EXPECT_EQ(TotalOf(profile, 0), 20 * 5100);
  EXPECT_EQ(TotalWhere(profile, R"(state="lock",service_name="batch")", 1), 2'000'000'000);
  EXPECT_EQ(TotalWhere(profile, R"(tid="1")", 0), 20 * 5000);
  EXPECT_THAT(profile.comments, Contains(kCondensedComment));
  for (const Profile::Sample& sample : profile.samples) {
    std::string stack;
    for (const Profile::Id location : profile.stacks[sample.stack]) {
      stack += fmt::format("{};", profile.FunctionName(profile.locations[location].lines[0]));
    }
    EXPECT_THAT(stack, testing::MatchesRegex(
                           R"((hot;serve|\[pruned\];job|generated[0-9]+;job);main;|\[pruned\];)"));
  }
}

TEST(Condense, KeepsTheTotalsOfAnyProfile) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const Profile profile = RandomProfile(seed);
    const Profile condensed = Condense(profile, {100 + seed * 20, 1 + seed % 12});
    EXPECT_EQ(TotalOf(condensed, 0), TotalOf(profile, 0)) << seed;
    EXPECT_EQ(TotalOf(condensed, 1), TotalOf(profile, 1)) << seed;
  }
}

}  // namespace
}  // namespace everflame
