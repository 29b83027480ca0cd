// What is read from the scheduler, whose insides differ between kernels: quotas and wakers.
#include "tests/kernels/guest.h"
#include "tests/quota/throttling.h"

namespace everflame::test {
namespace {

void ExpectQuotas(const Samples& samples, const Outcome& truth) {
  for (const std::string version : {"v1-", "v2-"}) {
    ExpectThrottled(samples, truth, version + "alone", "0.2");
    ExpectThrottled(samples, truth, version + "nested", "0.125");
    ExpectThrottled(samples, truth, version + "crowd", "0.2", /*threads_per_cpu=*/4);
  }
  ExpectThrottled(samples, truth, "v2-spread", "0.25");
  ExpectThrottled(samples, truth, "v2-contested", "0.1");
  EXPECT_TRUE(samples.With("thread", "neighbour").With("state", "throttled").empty());
  ExpectNapperThrottled(samples, truth, "v2-woken");
}

// The main thread sleeps, and then writes to the pipe or the socket that the other reads.
void ExpectWakers(const Samples& samples) {
  for (const std::string state : {"pipe", "network"}) {
    const Samples waits = samples.With("thread", "waiter").With("state", state);
    EXPECT_GT(waits.With("waker", "wait_states").offcpu(), 0.9 * waits.offcpu()) << waits;
    const std::string woken_us = Output(
        "everflame convert scheduler.pb.gz --type wakeup -o - --selector "
        "'{thread=\"wait_states\",waiter=\"waiter\",waiter_state=\"" +
        state + "\"}' | awk '/;main;/ { sum += $NF } END { print sum + 0 }'");
    EXPECT_NEAR(std::stod(woken_us) / 1e6, waits.offcpu(), 0.1 * waits.offcpu()) << state;
  }
  const Samples sleeps = samples.With("thread", "wait_states").With("state", "sleep");
  EXPECT_GT(sleeps.With("waker", "[timer]").offcpu(), 0.9 * sleeps.offcpu()) << sleeps;
}

TEST_F(Kernels, ShowThrottlingAndWakers) {
  ASSERT_NO_FATAL_FAILURE(RunInGuest("schedule-in-guest"));

  const Samples samples = Samples::Load("scheduler.pb.gz");
  ExpectQuotas(samples, Shell("cat scheduler.out"));
  ExpectWakers(samples.With("process", "wait_states"));
}

}  // namespace
}  // namespace everflame::test
