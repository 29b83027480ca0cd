// Who ends each wait, and whom the report blames for it.
#include <gmock/gmock.h>

#include "tests/integration/support/jvms.h"

namespace everflame::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// Of the first finding in recorded.pb.gz. Other tests can starve a workload, which is rightly
// found.
std::string AskFirst(const std::string& filter) {
  return Output(
      "everflame report --json recorded.pb.gz | "
      R"(jq -j '[.findings[] | select(.kind != "runqueue")][0] | )" +
      filter + "'");
}

void ExpectHolder(const std::string& thread, const std::string& function, const std::string& state,
                  const std::string& holder = ".holder") {
  SCOPED_TRACE(Output("everflame report recorded.pb.gz"));
  EXPECT_EQ(AskFirst(holder + ".thread"), thread);
  EXPECT_THAT(AskFirst(holder + ".stack | tojson"), HasSubstr('"' + function + '"'));
  EXPECT_EQ(
      AskFirst(holder + R"(.state_seconds | del(.runqueue) | to_entries | max_by(.value).key)"),
      state);
  EXPECT_THAT(Output("everflame convert recorded.pb.gz -o - --type " + AskFirst(holder + ".type") +
                     " --selector " + AskFirst(holder + ".selector | @sh")),
              HasSubstr(function));
}

class Wakers : public ScratchTest {};

TEST_F(Wakers, AddUpToTheTimeThatTheyEnded) {
  const Recording run = Record("-- culprits hand_off");

  const Samples waits = run.samples.Under("await_order").With("state", "idle");
  const Samples wakeups = run.samples.OfWaiters().With("waiter_function", "await_order");
  EXPECT_TRUE(run.Near(
      waits.offcpu() + run.samples.With("thread", "consumer").With("state", "runqueue").offcpu(),
      run.Truth("consumer_waited"), 0.1));
  EXPECT_TRUE(run.Near(waits.With("waker", "producer").offcpu(), waits.offcpu(), 0.1));
  EXPECT_TRUE(run.Near(wakeups.Under("place_order").Complete().wakeup(), waits.offcpu(), 0.1));
  EXPECT_EQ(wakeups.Values("thread"), Names{"producer"});
  EXPECT_EQ(wakeups.Values("idle"), Names{"true"});
  EXPECT_EQ(wakeups.wall(), 0);
}

// The timer's interrupt arrives while the other process runs.
TEST_F(Wakers, AreNotTheThreadsThatAnInterruptHit) {
  const Samples samples =
      Record(
          "-- taskset -c 0 sh -c 'culprits server_computes & culprits holder_sleeps_briefly; wait'")
          .samples;

  const Samples sleeps = samples.With("state", "sleep");
  EXPECT_EQ(sleeps.Without("waker", "").Values("waker"), Names{"[timer]"});
  EXPECT_GT(sleeps.With("waker", "[timer]").offcpu(), 0.9 * sleeps.offcpu()) << sleeps;
}

void ExpectNothingOfTheServer(const Samples& samples) {
  const Samples waits = samples.Under("ask_server").With("state", "network");
  EXPECT_GT(waits.With("waker", "[outside]").offcpu(), 0.5 * waits.offcpu()) << waits;
  EXPECT_EQ(samples.Values("waker").count("server"), 0U);
  EXPECT_THAT(Output("zcat recorded.pb.gz"), Not(HasSubstr("run_query")));
}

TEST_F(Wakers, GiveNoNameAndNoStackUnlessTheyAreProfiled) {
  const Job client("exec env RUN_SECONDS=60 culprits server_sleeps");
  const std::string pid = std::to_string(client.pid());
  ASSERT_TRUE(
      Eventually([&] { return Shell("grep -x client /proc/" + pid + "/comm").status == 0; }));

  ExpectNothingOfTheServer(Record("-d 1s -p " + pid).samples);
}

TEST_F(Wakers, GiveNoNameAndNoStackIfTheyAreExcluded) {
  ExpectNothingOfTheServer(
      RecordWithAgent("culprits server_sleeps", R"(--exclude '{process="server"}')").samples);
}

class Holders : public ScratchTest {};

TEST_F(Holders, AreNamedAndNotADecoy) {
  Record("-- culprits holder_sleeps");

  EXPECT_EQ(AskFirst(".kind + .function + .holder.function"), "locklook_uprefresh_cache");
  ExpectHolder("refresher", "refresh_cache", "sleep");
}

TEST_F(Holders, AreNamedWhenTheyUnlockByATailCall) {
  Record("-- culprits_with_tail_calls holder_sleeps");

  EXPECT_EQ(AskFirst(".holder.function"), "refresh_cache");
}

TEST_F(Holders, DoNotWaitForTheThreadThatEndsTheProcess) {
  Record("-- culprits holder_hangs_until_exit");

  ExpectHolder("refresher", "hold_for_good", "sleep");
  EXPECT_EQ(AskFirst(".chain"), "null");
}

TEST_F(Holders, AreNotClientsThatThink) {
  const Samples waits =
      Record("-- culprits client_thinks").samples.Under("serve").With("state", "network");

  EXPECT_EQ(waits.Values("socket"), Names{"accepted"});
  EXPECT_EQ(waits.Values("idle"), Names{"true"});
  EXPECT_EQ(AskFirst(".summary"), "null");
}

TEST_F(Holders, AreNotThreadsThatFeedAConsumer) {
  Record("-- " + Java(17) + "Holders consumer");

  EXPECT_EQ(AskFirst(".summary"), "null");
}

TEST_F(Holders, AreNamedWhenTheyCompute) {
  Record("-- culprits holder_computes");

  ExpectHolder("refresher", "refresh_cache", "running");
}

TEST_F(Holders, AreFollowedWhenTheyWaitThemselves) {
  Record("-- culprits holder_waits");

  ExpectHolder("refresher", "log_and_refresh", "lock");
  ExpectHolder("flusher", "flush_journal", "sleep", ".chain[0]");
}

TEST_F(Holders, AreNamedWhenTheyNeverLetGo) {
  const Job job("exec env RUN_SECONDS=60 culprits holder_hangs");
  const std::string pid = std::to_string(job.pid());
  ASSERT_TRUE(Eventually([&] {
    return Output("cat /proc/" + pid + "/task/*/wchan | grep -o futex | wc -l || true") == "9\n";
  }));
  Record("-d 2s -p " + pid);

  EXPECT_EQ(AskFirst(".kind"), "stuck");
  ExpectHolder("refresher", "hold_for_good", "sleep");
}

// Few of these waits get a stack, so most hand-overs of the lock go unseen.
TEST_F(Holders, AreNamedAtTheAgentsLowRate) {
  RecordWithAgent("RUN_SECONDS=15 culprits holder_sleeps_briefly");

  ExpectHolder("refresher", "refresh_cache", "sleep");
}

TEST_F(Holders, AreFollowedAtTheAgentsLowRate) {
  RecordWithAgent("RUN_SECONDS=15 culprits holder_waits_briefly");

  ExpectHolder("refresher", "log_and_refresh", "lock");
  ExpectHolder("flusher", "flush_journal", "sleep", ".chain[0]");
}

TEST_F(Holders, LeadFromAClientToItsServersFunction) {
  Record("-- culprits server_sleeps");

  EXPECT_EQ(AskFirst(R"([.process, .function, .holder.process] | join(" "))"),
            "client ask_server server");
  ExpectHolder("server", "run_query", "sleep");
}

TEST_F(Holders, RankAServersWorkAboveTheWaitForIt) {
  Record("-- culprits server_computes");

  EXPECT_EQ(AskFirst(".process"), "server");
  EXPECT_THAT(AskFirst(".stack | tojson"), HasSubstr("run_query"));
  EXPECT_THAT(AskFirst(".summary"), HasSubstr("in ask_server"));
}

class JavaHolders : public JdkTest {};

TEST_P(JavaHolders, AreNamedAndNotADecoy) {
  for (const std::string lock : {"monitor", "reentrant"}) {
    SCOPED_TRACE(lock);
    Record("-- " + Java(GetParam()) + "Holders " + lock);

    EXPECT_EQ(AskFirst(".kind + .holder.function"), "lockHolders.refreshCache");
    ExpectHolder("refresher", "Holders.refreshCache", "sleep");
  }
}

TEST_P(JavaHolders, LeadFromAClientToItsServersFunction) {
  const std::string holders = Java(GetParam()) + "Holders ";
  Record("-- sh -c '" + holders + "server | { read port; " + holders + "client $port; }'");

  EXPECT_EQ(AskFirst(".function"), "Holders.askServer");
  ExpectHolder("main", "Holders.runQuery", "sleep");
}

INSTANTIATE_TEST_SUITE_P(Jvm, JavaHolders, testing::Values(8, 17, NewestJdk()));

}  // namespace
}  // namespace everflame::test
