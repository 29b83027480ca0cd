#include "userspace/agent/health.h"

#include <gmock/gmock.h>
#include <unistd.h>

namespace everflame {
namespace {

class AgentHealth : public testing::Test {
 protected:
  // Probes every 10 s while a thread waits for a CPU for that share of the time. Returns the first
  // failure and its time.
  std::string Run(int seconds, double starved, const std::function<Health::Progress()>& progress) {
    for (int passed = 10; passed <= seconds; passed += 10) {
      now_ns_ += 10 * kSecond;
      delays_[2] += static_cast<int64_t>(starved * 10 * kSecond);
      const absl::Status status = health_.Check(progress(), now_ns_);
      if (!status.ok()) return fmt::format("{} after {} s", Message(status), passed);
    }
    return "ok";
  }
  Health::Progress Now() const { return {now_ns_, now_ns_}; }

  int64_t now_ns_ = 1000 * kSecond;
  RunDelaysNs delays_{{1, 7 * kSecond}, {2, 900 * kSecond}};
  Health health_{now_ns_, [this] { return delays_; }};
};

TEST_F(AgentHealth, FailsAMinuteAfterSamplingHasStoppedAndRecoversWithIt) {
  EXPECT_EQ(Run(600, 0, [&] { return Now(); }), "ok");
  EXPECT_EQ(Run(600, 0, [last = Now()] { return last; }), "sampling has stalled after 60 s");
  EXPECT_EQ(Run(600, 0, [&] { return Now(); }), "ok");
}

TEST_F(AgentHealth, DoesNotCountTheWaitForACpuButStillNoticesAStall) {
  EXPECT_EQ(Run(3600, 0.9375, [last = Now()] { return last; }), "sampling has stalled after 960 s");
}

TEST_F(AgentHealth, AllowsAStarvedStartButNotOneThatHangs) {
  EXPECT_EQ(Run(3600, 1, [] { return Health::Progress(); }), "ok");
  EXPECT_EQ(Run(3600, 0, [] { return Health::Progress(); }), "the start has stalled after 300 s");
}

TEST_F(AgentHealth, FailsIfSamplesAreTakenButNoneComeOut) {
  EXPECT_EQ(Run(600, 0, [&, last_ns = now_ns_] { return Health::Progress{now_ns_, last_ns}; }),
            "symbolization has stalled after 300 s");
}

TEST_F(AgentHealth, NeedsNoEarlierProbe) {
  const Health::Progress last = Now();
  EXPECT_FALSE(health_.Check(last, now_ns_ + 61 * kSecond).ok());
}

TEST(OwnRunDelays, HaveThisThread) { EXPECT_TRUE(ReadOwnRunDelays().contains(gettid())); }

}  // namespace
}  // namespace everflame
