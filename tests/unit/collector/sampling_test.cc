#include <gtest/gtest.h>

#include <map>

#include "userspace/base/clock.h"
#include "userspace/collector/record/stack_history.h"
#include "userspace/collector/record/thinning.h"
#include "userspace/collector/record/thread_pools.h"
#include "userspace/process/lost_cpu.h"

namespace everflame {
namespace {

// Positions, leaf first, in one piece of code.
StackPtr StackOf(const std::vector<uint64_t>& positions) {
  static const auto code = std::make_shared<Code>(Code::Kind::kKernel);
  static StackInterner stacks;
  std::vector<Frame> frames;
  frames.reserve(positions.size());
  for (const uint64_t position : positions) frames.push_back({code.get(), position});
  return stacks.Intern(frames, WalkEnd::kRoot);
}

// A thread that is sampled every 10 ms, and whose leaf alone is ever copied.
class OuterFrames : public testing::Test {
 protected:
  void SeeWhole(uint64_t caller, int times) {
    for (int i = 0; i < times; ++i) history_.Add(StackOf({Leaf(), caller, 1}), Tick());
  }
  bool Recover(uint64_t caller, int64_t delay_ns, StackHistory::Candidate candidate = {}) {
    candidate.stack = StackOf({Leaf(), caller, 1});
    candidate.copied_frames = 1;
    candidate.sample_ns = Tick();
    candidate.read_ns = candidate.sample_ns + delay_ns;
    return history_.Confirm(candidate);
  }
  int64_t Tick() { return now_ns_ += 10 * kMillisecond; }

 private:
  uint64_t Leaf() { return 100 + leaves_++ % 7; }

  StackHistory history_;
  int64_t now_ns_ = kSecond;
  uint64_t leaves_ = 0;
};

TEST_F(OuterFrames, CountIfTheyWereThereBeforeAndAfter) {
  SeeWhole(2, 20);
  EXPECT_TRUE(Recover(2, 50 * kMillisecond));
  EXPECT_FALSE(Recover(3, 50 * kMillisecond));
}

TEST_F(OuterFrames, DoNotCountIfTheyWereReadLaterThanTheyHadLasted) {
  SeeWhole(3, 100);
  SeeWhole(2, 5);
  EXPECT_FALSE(Recover(2, kSecond));
}

TEST_F(OuterFrames, CountAtOnceIfTheirPagesWereStillUntouched) {
  EXPECT_TRUE(Recover(2, 25 * kMillisecond, {.was_untouched = true}));
  EXPECT_TRUE(Recover(2, 15 * kMillisecond)) << "it was sampled before that read";
  EXPECT_FALSE(Recover(3, 2 * kSecond, {.was_untouched = true}));
}

TEST_F(OuterFrames, DoNotCountAsUntouchedIfTheirPagesComeAndGoWithinASecond) {
  EXPECT_TRUE(Recover(2, kMillisecond, {.was_untouched = true}));
  SeeWhole(3, 1);
  EXPECT_FALSE(Recover(2, 25 * kMillisecond, {.was_untouched = true}));
  EXPECT_FALSE(Recover(2, 15 * kMillisecond, {.was_untouched = true}));

  for (int i = 0; i < 100; ++i) Tick();
  EXPECT_TRUE(Recover(4, kMillisecond, {.was_untouched = true}));
}

TEST_F(OuterFrames, ThatNoSampleEverHeldCountOnceSeveralReadsAgree) {
  EXPECT_FALSE(Recover(2, kMillisecond));
  EXPECT_FALSE(Recover(2, kMillisecond));
  EXPECT_FALSE(Recover(2, kMillisecond));
  EXPECT_TRUE(Recover(2, kMillisecond));
}

TEST_F(OuterFrames, ThatOneBatchReadsManyTimesCountAsSeenOnce) {
  for (int left = 10; left > 0; --left) EXPECT_FALSE(Recover(2, left * 10 * kMillisecond));
  for (int i = 0; i < 3; ++i) Tick();
  EXPECT_FALSE(Recover(2, kMillisecond));
}

TEST_F(OuterFrames, BeyondTheCopyLoseTrustAsTheyKeepChanging) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 5000; ++i) {
    accepted += Recover(random() % 10 == 0 ? 3 : 2, kMillisecond, {.is_beyond_copy = true}) ? 1 : 0;
  }
  EXPECT_LT(accepted, 50);
}

RawSample SampleOf(pid_t tid, const std::string& name, uint64_t position) {
  static const auto process = std::make_shared<const ProcessLabels>();
  RawSample sample{.key = {.user = StackOf({position, 1}), .image = 1},
                   .process = process,
                   .tid = tid,
                   .stacks = 1,
                   .blocked_ns = kSecond};
  name.copy(sample.key.thread_name.data(), sample.key.thread_name.size());
  return sample;
}

TEST(ThreadPools, PoolTheLargestGroupsAndOnlyBeyondTheLimit) {
  ThreadPools pools(/*max_single_samples=*/100);
  const auto batch = [&](int workers) {
    pools.Add(SampleOf(1, "stuck-1", 7));
    pools.Add(SampleOf(2, "stuck-2", 7));
    for (int i = 0; i < workers; ++i) pools.Add(SampleOf(10 + i, "w-" + std::to_string(i), 8));
    pools.Add(SampleOf(3, "w-0", 9));
    std::vector<RawSample> samples;
    pools.MoveTo(samples);
    return samples;
  };

  std::map<pid_t, std::pair<std::string, int64_t>> by_tid;
  for (const RawSample& sample : batch(5000)) {
    by_tid[sample.tid] = {std::string(sample.key.ThreadName()), sample.blocked_ns / kSecond};
  }
  EXPECT_EQ(by_tid,
            (decltype(by_tid){
                {0, {"w-*", 5000}}, {1, {"stuck-1", 1}}, {2, {"stuck-2", 1}}, {3, {"w-0", 1}}}));
  EXPECT_EQ(batch(97).size(), 100U);
}

TEST(Thin, KeepsEachThreadsTotalsAndTheSharesOfItsStacks) {
  RawBatch raw;
  for (uint64_t i = 0; i < 20'000; ++i) {
    RawSample sample = SampleOf(1 + static_cast<pid_t>(i % 2), "t", i);
    sample.blocked_ns = 0;
    sample.cpu_ns = i < 10'000 ? 100 : 300;
    raw.samples.push_back(std::move(sample));
  }
  std::mt19937 random(1);

  EXPECT_EQ(Thin(raw, 1 << 20, random), 0U);

  EXPECT_LE(raw.bytes, 1U << 20);
  std::map<pid_t, int64_t> by_tid;
  int64_t in_light_stacks = 0;
  for (const RawSample& sample : raw.samples) {
    by_tid[sample.tid] += sample.cpu_ns;
    if (sample.key.user->frames[0].position < 10'000) in_light_stacks += sample.cpu_ns;
  }
  EXPECT_EQ(by_tid, (decltype(by_tid){{1, 2'000'000}, {2, 2'000'000}}));
  EXPECT_NEAR(in_light_stacks, 1'000'000, 50'000);
}

TEST(Thin, GivesUpStacksBeforeTotalsAndTheLightestTotalsFirst) {
  RawBatch raw;
  for (pid_t tid = 1; tid <= 1000; ++tid) {
    raw.samples.push_back(SampleOf(tid, "t", tid));
    raw.samples.back().cpu_ns = tid;
  }
  std::mt19937 random(1);
  constexpr size_t kBytesPerTotal = 2 * sizeof(RawSample);

  EXPECT_EQ(Thin(raw, 1000 * kBytesPerTotal, random), 0U);
  EXPECT_EQ(raw.samples[0].key.user, nullptr);
  EXPECT_EQ(Thin(raw, 10 * kBytesPerTotal, random), 990U);
  EXPECT_EQ(raw.samples.back().cpu_ns, 991);
}

TEST(ParseLostCpu, TakesStealAndBothKindsOfInterrupt) {
  const LostCpu lost = ParseLostCpu("cpu  1 2 3 4 5 60 700 8000 9 10\ncpu0 1 2");
  EXPECT_EQ(lost.stolen_ns, 80 * kSecond);
  EXPECT_EQ(lost.interrupt_ns, 7600 * kMillisecond);
}

}  // namespace
}  // namespace everflame
