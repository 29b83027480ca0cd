// What a wrong clock, a failing disk and a deleted directory may cost, and that it is said.
#include <sys/resource.h>

#include <csignal>

#include "tests/unit/history/store_fixture.h"

namespace everflame::history_test {
namespace {

// While it lives, no file can grow beyond a few bytes.
class FullDisk {
 public:
  FullDisk() {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit tiny{100, before_.rlim_max};
    EXPECT_NE(signal(SIGXFSZ, SIG_IGN), SIG_ERR);
    setrlimit(RLIMIT_FSIZE, &tiny);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

TEST_F(Store, LosesNothingToOneStartWithAWrongClock) {
  for (const int64_t error_ns : {kHour * 24 * 365, -kHour * 24 * 365, kHour * 2}) {
    store_ = nullptr;
    fs::remove_all(Data());
    options_.retention_ns = kHour;
    Reopen();
    Append(0, 100);
    store_ = nullptr;
    store_ = HistoryStore::Open(options_, {At(100) + error_ns, 100 * kWindow}).value();
    Append(100, 110, error_ns);
    Reopen(110);
    Append(110, 120);
    EXPECT_EQ(Found(), Sequence(0, 120));

    // What is dated wrongly expires in its turn, also across restarts.
    Append(120, 300);
    Reopen(300);
    Append(300, 480);
    EXPECT_EQ(Found(), Sequence(120, 480));
  }
}

TEST_F(Store, HoldsWindowsWhileWritesFailAndThenWritesThem) {
  Reopen();
  Append(0, 4);
  {
    const FullDisk full;
    Append(4, 15);
  }

  EXPECT_GT(store_->stats().write_errors, 0U);
  EXPECT_EQ(Found(), Sequence(0, 15));
  Append(15, 16);
  Reopen(16);
  EXPECT_EQ(Found(), Sequence(0, 16));
}

TEST_F(Store, SaysWhatAnEndWouldLoseOrElseWritesIt) {
  Reopen();
  Append(0, 4);
  std::optional<FullDisk> full(std::in_place);
  Append(4, 15);
  const absl::Status failed = store_->Flush();
  full.reset();

  EXPECT_THAT(Message(failed),
              testing::HasSubstr("lost 11 windows of history from 2026-03-01T00:00"));
  EXPECT_TRUE(store_->Flush().ok());
  Reopen(15);
  EXPECT_EQ(Found(), Sequence(0, 15));
}

TEST_F(Store, CountsWindowsThatFitNeitherOnDiskNorInMemory) {
  options_.max_memory_bytes = 1500;
  Reopen();
  {
    const FullDisk full;
    Append(0, 40);
  }

  EXPECT_GT(store_->stats().windows_lost, 0U);
  EXPECT_EQ(store_->stats().windows_lost + Found().size(), 40U);
}

TEST_F(Store, MakesADeletedOrEmptiedDirectoryAgainAndCountsTheLoss) {
  Reopen();
  Append(0, 8);
  fs::remove_all(Data());
  Append(8, 11);
  EXPECT_EQ(store_->stats().windows_lost, 8U);
  EXPECT_EQ(Found(), Sequence(8, 11));
  EXPECT_THAT(ErrorOf(HistoryStore::Open(options_)), testing::HasSubstr("another agent"));

  for (const auto& entry : fs::directory_iterator(Data())) fs::remove(entry);
  Append(11, 20);
  EXPECT_EQ(store_->stats().windows_lost, 11U);
  EXPECT_EQ(store_->stats().damaged, 0U);
  EXPECT_EQ(store_->stats().disk_bytes, BytesOnDisk());
  EXPECT_TRUE(fs::exists(Data() / "everflame-history.version"));
  Reopen(20);
  EXPECT_EQ(Found(), Sequence(11, 20));
}

}  // namespace
}  // namespace everflame::history_test
