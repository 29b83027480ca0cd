#include "userspace/history/history.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "tests/unit/history/store_fixture.h"
#include "userspace/base/files.h"
#include "userspace/history/queries.h"
#include "userspace/profile/codec/load.h"

namespace everflame::history_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Store, AnswersEachRangeWithItsWindowsAndItsShareOfThoseThatItCuts) {
  Reopen();
  Append(0, 400);
  Reopen(400);
  ASSERT_FALSE(FileOf(0, 360).empty());

  std::mt19937 random(1);
  for (int round = 0; round < 10; ++round) {
    const int64_t first = static_cast<int64_t>(random() % 390);
    const int64_t end = first + 1 + static_cast<int64_t>(random() % (400 - first));
    EXPECT_EQ(Found(Windows(first, end)), Sequence(first, end));

    const auto total = [&](UnixRange range) {
      const HistoryResult<Profile> result = QueryProfile(*store_, range, {}).value();
      EXPECT_EQ(result.covered, range);
      EXPECT_EQ(QueryTimeline(*store_, range, kHour * 2, {}).value().covered, range);
      return TotalOf(result.content, 0);
    };
    const int64_t cut = At(first) + 4 * kSecond;
    EXPECT_NEAR(total({At(first), cut}), 400, 1);
    EXPECT_EQ(total({At(first), cut}) + total({cut, At(end)}), 1001 * (end - first));
  }
  EXPECT_EQ(Found(), Sequence(0, 400));
  EXPECT_EQ(QueryProfile(*store_, {At(7) + kSecond, At(7) + 2 * kSecond}, {})->sampled,
            Windows(7, 8));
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
  ExpectShareOfRollUp(Windows(72, 73), Windows(60, 120));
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

  Reopen(535);
  EXPECT_EQ(Found(), Sequence(175, 505));
  Append(1000, 1001);
  EXPECT_THAT(Found(), ElementsAre(1000));
  EXPECT_EQ(std::distance(fs::directory_iterator(Data()), {}), 3 + 1 + 1);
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
  Blocks held = store_->blocks();
  Append(100'000, 100'001);

  EXPECT_TRUE(store_->Read(held.at(0), BlockSection::kStacks).ok());
  held.clear();
  EXPECT_FALSE(fs::exists(file));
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
  EXPECT_GT(store_->blocks().front().windows(), 6U);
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

TEST_F(Store, TellsIdleWaitsInFilesThatLackTheLabel) {
  Profile window = MakeProfile(
      {{"main;poll", {0, 5}, {{"state", "poll"}}}, {"main;lock", {0, 7}, {{"state", "lock"}}}});
  window.start_unix_ns = At(0);
  window.duration_ns = kWindow;
  Reopen();
  store_->Append(window, {At(1), kWindow});
  const SampleFilter filter{Selector::Parse(R"(idle!="true")").value(), std::vector<std::string>()};

  EXPECT_EQ(TotalOf(QueryProfile(*store_, kAlways, filter)->content, 1), 7);
  EXPECT_THAT(
      QueryTimeline(*store_, Windows(0, 1), kWindow, filter)->content.series.at({}).at(At(1)),
      ElementsAre(0, 7));
}

// Never write this fixture again: it stands for the directories that users already have. It has
// windows 0 to 7, of which the first two are left only in their roll-up.
TEST_F(Store, OpensFormatOne) {
  fs::copy(EVERFLAME_HISTORY_FIXTURES "/format-1", Data());
  Reopen(8);

  EXPECT_EQ(Found(), Sequence(0, 8));
  ExpectShareOfRollUp(Windows(1, 2), Windows(0, 6));
  EXPECT_EQ(Found(Windows(3, 7)), Sequence(3, 7));
  const Timeline timeline =
      QueryTimeline(*store_, Windows(0, 8), kHour, {.labels = std::vector<std::string>()})->content;
  EXPECT_EQ(timeline.series.size(), 1U);
  EXPECT_THAT(timeline.series.begin()->second.at(kMidnight + kHour), ElementsAre(8008, 56));
  EXPECT_EQ(TotalOf(LoadProfile(FileOf(0, 6)).value(), 0), 6006);
  EXPECT_EQ(store_->stats().damaged, 0U);
}

}  // namespace
}  // namespace everflame::history_test
