// Sessions in this process, so that a test can hold up their threads and say what memory is used.
#include <gmock/gmock.h>

#include <atomic>
#include <fstream>

#include "tests/integration/support/recording.h"
#include "userspace/base/clock.h"
#include "userspace/collector/session/session.h"
#include "userspace/profile/codec/comments.h"
#include "userspace/profile/names.h"

namespace everflame::test {
namespace {

uint64_t SumOfCounts(const SessionStats::Counts& counts) {
  uint64_t sum = 0;
  for (const auto& [key, count] : counts) sum += count;
  return sum;
}

class Accounting : public ScratchTest {
 protected:
  static constexpr size_t kLimitBytes = 16 << 20;

  void Start(const std::string& workload, SessionOptions options) {
    workload_ = std::make_unique<Job>(workload);
    workload_->Await("(ready)");
    options.target = {.kind = TARGET_PIDS, .pids = {workload_->pid()}};
    options.window_ns = 500 * kMillisecond;
    options.governor = &governor_;
    auto session = Session::Start(options, [this](const ProfileBatch& slice) {
      naming_is_held_.wait(true);
      profiles_.push_back(slice.profile);
    });
    ASSERT_TRUE(session.ok()) << session.status();
    session_ = *std::move(session);
  }

  static void Release(std::atomic<bool>& held) {
    held = false;
    held.notify_all();
  }

  void TearDown() override {
    Release(naming_is_held_);
    Release(draining_is_held_);
    session_.reset();
  }

  // Every sample must then be accounted for.
  SessionStats Stop() {
    session_->Stop();
    const SessionStats stats = session_->stats();
    EXPECT_GT(SumOfCounts(stats.samples), 0);
    EXPECT_EQ(stats.taken,
              SumOfCounts(stats.samples) + SumOfCounts(stats.lost) + stats.excluded_stacks);
    return stats;
  }

  // Returns the CPU time that `strain paths` used.
  double EndPaths() {
    std::filesystem::remove("go");
    return workload_->Finish().Truth("cpu");
  }

  int64_t Total(std::string_view type) const {
    int64_t total = 0;
    for (const auto& profile : profiles_) {
      const size_t index = *profile->FindType(type);
      for (const Profile::Sample& sample : profile->samples) total += sample.values[index];
    }
    return total;
  }

  std::string Comments() const {
    std::string text;
    for (const auto& profile : profiles_) {
      for (const std::string& comment : EncodeComments(*profile)) text += comment + '\n';
    }
    return text;
  }

  std::atomic<bool> naming_is_held_ = false;
  std::atomic<bool> draining_is_held_ = false;
  std::atomic<size_t> used_bytes_ = 0;
  MemoryGovernor governor_{kLimitBytes, [this] {
                             draining_is_held_.wait(true);
                             return used_bytes_.load();
                           }};
  std::vector<std::shared_ptr<const Profile>> profiles_;
  std::unique_ptr<Job> workload_;
  std::unique_ptr<Session> session_;
};

TEST_F(Accounting, HoldsAndKeepsTheTotalsWhenTheRingOverflows) {
  Start("strain paths", {.offcpu = false, .frequency_hz = 4999});
  draining_is_held_ = true;
  std::ofstream("go").close();
  const std::string stat = fmt::format("cut -d' ' -f1 /proc/{}/schedstat", workload_->pid());
  ASSERT_TRUE(Eventually([&] { return std::stod(Output(stat)) > 0.5e9; }));
  Release(draining_is_held_);
  ASSERT_TRUE(Eventually([&] { return session_->stats().frequency_hz < 2501; }));
  const double cpu_seconds = EndPaths();

  const SessionStats stats = Stop();

  EXPECT_GT(stats.lost.at("ring_full"), 1000);
  EXPECT_EQ(Total(names::kSamples), SumOfCounts(stats.samples) + stats.lost.at("naming_too_slow"));
  EXPECT_THAT(Comments(), testing::HasSubstr("samples lost (ring_full)"));
  EXPECT_NEAR(ToSeconds(Total(names::kCpu)), cpu_seconds, 0.1 * cpu_seconds);
}

TEST_F(Accounting, HoldsAndKeepsTheTotalsWhenNamingStalls) {
  naming_is_held_ = true;
  Start("strain paths", {.frequency_hz = 999});
  std::ofstream("go").close();
  ASSERT_TRUE(Eventually([&] { return session_->stats().lost["naming_too_slow"] > 500; }));
  const double cpu_seconds = EndPaths();
  Release(naming_is_held_);

  Stop();

  EXPECT_NEAR(ToSeconds(Total(names::kCpu)), cpu_seconds, 0.05 * cpu_seconds);
  EXPECT_THAT(Comments(), testing::HasSubstr("samples lost (naming_too_slow)"));
}

TEST_F(Accounting, HoldsWhileProcessesAreExcluded) {
  // A process called java is sampled until it is clear whether it is a JVM.
  const auto rules = ProcessRules::Parse(
      {}, {R"({process="twin_b"})", R"({process="java", runtime="native"})"}, {});
  ASSERT_TRUE(rules.ok());
  Start(
      "cp $(which twin_a) java; echo ready; until [[ -e go ]]; do sleep 0.01; done; ./java 0.2; "
      "for i in {1..30}; do twin_a 0.005 twin_b 0.005 twin_a 0.005; done",
      {.rules = *rules, .frequency_hz = 999});
  std::ofstream("go").close();
  workload_->Finish();

  EXPECT_GT(Stop().excluded_stacks, 100);
}

TEST_F(Accounting, HoldsWhileMemoryIsShortAndTheSessionRecovers) {
  Start("echo ready; while :; do twin_a 0.01; sleep 0.01; done", {.frequency_hz = 200});
  ASSERT_TRUE(Eventually([&] { return SumOfCounts(session_->stats().samples) > 0; }));

  used_bytes_ = kLimitBytes;
  ASSERT_TRUE(Eventually([&] { return session_->stats().lost["memory_limit"] > 0; }));
  EXPECT_TRUE(Eventually([&] { return session_->stats().frequency_hz < 101; }));
  used_bytes_ = 0;
  EXPECT_TRUE(Eventually([&] { return session_->stats().frequency_hz > 199; }));

  Stop();
  for (const std::string what : {"caches", "rate", "samples"}) {
    EXPECT_THAT(Comments(), testing::HasSubstr("discarded for the memory limit (" + what + ")"));
  }
}

}  // namespace
}  // namespace everflame::test
