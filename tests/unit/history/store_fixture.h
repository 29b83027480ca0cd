#pragma once

#include <filesystem>

#include "tests/unit/profile/test_profiles.h"
#include "userspace/history/queries.h"

namespace everflame::history_test {

namespace fs = std::filesystem;
using Numbers = std::vector<int64_t>;

constexpr int64_t kMidnight = int64_t{1'772'323'200} * kSecond;  // 2026-03-01.
constexpr int64_t kWindow = 10 * kSecond;
constexpr int64_t kHour = 3600 * kSecond;
constexpr UnixRange kAlways{0, 2 * kMidnight};

inline int64_t At(int64_t window) { return kMidnight + window * kWindow; }
inline UnixRange Windows(int64_t first, int64_t end) { return {At(first), At(end)}; }

inline Numbers Sequence(int64_t first, int64_t end) {
  Numbers numbers;
  while (first < end) numbers.push_back(first++);
  return numbers;
}

// Each window has one sample that says which it is.
inline Profile NumberedWindow(int64_t number, int64_t start_unix_ns) {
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

  // The windows in the result, each as often as it was counted.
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

  // `window` is left only in the roll-up.
  void ExpectShareOfRollUp(UnixRange window, UnixRange roll_up) {
    const HistoryResult<Profile> result = QueryProfile(*store_, window, {}).value();
    EXPECT_EQ(result.covered, window);
    EXPECT_EQ(result.sampled, roll_up);
    EXPECT_EQ(result.content.duration_ns, kWindow);
    EXPECT_NEAR(TotalOf(result.content, 0), 1001, 1);
    EXPECT_THAT(result.content.comments, testing::Contains(testing::HasSubstr(roll_up.Text())));
  }

  fs::path FileOf(uint64_t first, uint64_t end) const {
    for (const Block& block : store_->blocks()) {
      if (block.first == first + 1 && block.last == end) return Data() / block.FileName();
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

}  // namespace everflame::history_test
