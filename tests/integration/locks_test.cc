// Which lock threads wait for, who has it, and deadlocks.
#include <gmock/gmock.h>
#include <yaml-cpp/yaml.h>

#include "tests/integration/support/jvms.h"

namespace everflame::test {
namespace {

using testing::HasSubstr;
using Cycles = std::set<Names>;

// The deadlocks that a report begins with. It must have no other finding about their threads.
std::map<Names, std::string> DeadlocksIn(const std::string& source) {
  const YAML::Node report = YAML::Load(Output("everflame report --json " + source));
  std::map<Names, std::string> summaries;
  bool is_past_deadlocks = false;
  for (const YAML::Node& finding : report["findings"]) {
    if (finding["kind"].as<std::string>() != "deadlock") {
      is_past_deadlocks = true;
      EXPECT_THAT(finding["summary"].as<std::string>(),
                  testing::Not(testing::ContainsRegex("ring-|monitors-|mixed-|selfish")));
      continue;
    }
    EXPECT_FALSE(is_past_deadlocks) << report;
    const auto threads = finding["threads"].as<std::vector<std::string>>();
    summaries[{threads.begin(), threads.end()}] = finding["summary"].as<std::string>();
  }
  return summaries;
}

Cycles CyclesOf(const std::map<Names, std::string>& deadlocks) {
  Cycles cycles;
  for (const auto& [threads, summary] : deadlocks) cycles.insert(threads);
  return cycles;
}

void ExpectToWaitFor(const Samples& samples, const std::string& thread, const std::string& lock,
                     const std::string& holder) {
  const Samples waits = samples.With("thread", thread).With("holder", holder);
  EXPECT_EQ(waits.Values("lock"), Names{lock}) << thread << ": " << samples.With("thread", thread);
  EXPECT_EQ(waits.Values("holder_tid"), samples.With("thread", holder).Values("tid")) << thread;
}

// A wait may lack the name, but must not have another.
void ExpectLockName(const Samples& waits, const std::string& lock) {
  ASSERT_GT(waits.offcpu(), 0) << lock;
  const Samples named = waits.With("lock", lock);
  EXPECT_GT(named.offcpu(), 0.9 * waits.offcpu()) << lock << ": " << waits.Without("lock", lock);
  Names others = waits.Values("lock");
  others.erase(lock);
  others.erase("");
  EXPECT_EQ(others, Names{}) << lock;
}

class Mutexes : public ScratchTest, public testing::WithParamInterface<std::string> {};

TEST_P(Mutexes, AreNamedByTheVariablesThatContainThem) {
  const Samples samples = Record("-- " + GetParam() + " contended 1").samples;

  const Samples waits = samples.With("state", "lock").Where([](auto& s) { return s.offcpu > 0; });
  ExpectLockName(waits.Under("in_table"), "table_lock");
  ExpectLockName(waits.Under("in_cache"), "cache");
  EXPECT_GT(waits.Under("in_heap").offcpu(), 0);
  EXPECT_THAT(waits.Under("in_heap").Values("lock"), testing::Each(""));
  EXPECT_EQ(samples.OfWaiters()
                .With("waiter_function", "in_table")
                .With("waiter_state", "lock")
                .Values("lock"),
            Names{"table_lock"});
  EXPECT_TRUE(samples.With("deadlock", "true").empty());
}

// The program has a PID namespace of its own, and ends before the recording does.
TEST_P(Mutexes, ThatWaitForEachOtherAreADeadlock) {
  const Samples samples =
      Record("-- " + kInNewPidNamespace + GetParam() + " deadlocked 2.5").samples;

  const auto deadlocks = DeadlocksIn("recorded.pb.gz");
  const Names ring = {"ring-a", "ring-b", "ring-c"};
  const bool has_all_owners = GetParam() == "locks";
  const Cycles expected = has_all_owners ? Cycles{ring, {"selfish"}} : Cycles{ring};
  ASSERT_EQ(CyclesOf(deadlocks), expected);
  EXPECT_THAT(deadlocks.at(ring),
              HasSubstr(R"("ring-a" waits in take_second for audit, held by "ring-b")"));
  EXPECT_THAT(deadlocks.at(ring), HasSubstr("2 other threads are stuck behind them."));
  ExpectToWaitFor(samples, "victim-2", "orders", "ring-c");
  EXPECT_THAT(samples.With("thread", "lookalike").Values("holder"), testing::Each(""));
  if (!has_all_owners) return;
  // The main thread ends all these waits as it exits, but has held nothing.
  EXPECT_THAT(Output("everflame report --json recorded.pb.gz"),
              testing::Not(HasSubstr(R"(held by \"locks\")")));
  ExpectToWaitFor(samples, "timed-a", "impatient", "timed-b");
  ExpectToWaitFor(samples, "timed-b", "patient", "timed-a");
  ExpectToWaitFor(samples, "behind-sleeper", "forgotten", "sleeper");
}

INSTANTIATE_TEST_SUITE_P(Libc, Mutexes, testing::Values("locks", "locks_musl"),
                         [](const auto& each) { return each.param; });

using JavaLocks = JdkTest;

const std::string kReentrant = "java.util.concurrent.locks.ReentrantLock";
const std::string kReadWrite = "java.util.concurrent.locks.ReentrantReadWriteLock";
const Names kMonitors = {"monitors-a", "monitors-b"};
const Names kMixed = {"mixed-a", "mixed-b", "mixed-c", "mixed-d"};

std::string Deadlocked(const std::string& java, const std::string& seconds) {
  return java + "Locks deadlocked " + seconds + " " EVERFLAME_WORKLOADS "/libjni_mutex.so";
}

// The young generation is small, so that the locks move.
TEST_P(JavaLocks, AreNamedByTheirClasses) {
  const Samples samples = Record("-- " + Java(GetParam()) + "-Xmn16m Locks contended 2").samples;

  const Samples waits = samples.With("state", "lock").Where([](auto& s) { return s.offcpu > 0; });
  // The same methods can also wait for the JVM's own mutexes, as when they ask to be compiled.
  const Samples parked = waits.Matching(R"(Unsafe\.park$)");
  const auto directly_in = [&](const std::string& method) {
    return waits.Matching("^ObjectMonitor::[eE]nter").Where([&](const Sample& sample) {
      return !sample.java_frames.empty() && sample.java_frames.back().name == method;
    });
  };
  ExpectLockName(directly_in("Locks.inLedger"), "Locks$Ledger");
  ExpectLockName(directly_in("Locks.inJournal"), "Locks$Journal");
  ExpectLockName(directly_in("Locks.inClass"), "Locks.class");
  ExpectLockName(parked.Under(kReentrant + ".lock"), kReentrant);
  ExpectLockName(parked.Under(kReadWrite + "$WriteLock.lock"), kReadWrite);
  EXPECT_TRUE(samples.With("deadlock", "true").empty());
}

TEST_P(JavaLocks, DeadlockAcrossKindsOfLockBeforeTheRecordingBegins) {
  const Job jvm(Deadlocked(Java(GetParam()), "600"));
  jvm.Await("(ready)");
  const Samples samples = Record("-d 2 -p " + std::to_string(jvm.pid())).samples;

  const auto deadlocks = DeadlocksIn("recorded.pb.gz");
  ASSERT_EQ(CyclesOf(deadlocks), (Cycles{kMonitors, kMixed}));
  EXPECT_THAT(deadlocks.at(kMixed), HasSubstr("1 other thread is stuck behind them."));
  ExpectToWaitFor(samples, "monitors-a", "Locks$Journal", "monitors-b");
  ExpectToWaitFor(samples, "monitors-victim", "Locks$Ledger", "monitors-a");
  ExpectToWaitFor(samples, "mixed-a", kReentrant, "mixed-b");
  ExpectToWaitFor(samples, "mixed-b", "native_mutex", "mixed-c");
  ExpectToWaitFor(samples, "mixed-c", kReadWrite, "mixed-d");
  ExpectToWaitFor(samples, "mixed-d", "Locks.class", "mixed-a");
  ExpectToWaitFor(samples, "timed-a", kReentrant, "timed-b");
  ExpectToWaitFor(samples, "timed-b", "java.lang.Object", "timed-a");
}

INSTANTIATE_TEST_SUITE_P(Jdk, JavaLocks, EveryJdk(), testing::PrintToStringParamName());

using Deadlocks = ScratchTest;

TEST_F(Deadlocks, AreFoundWhereObjectsDoNotPointToTheirMonitors) {
  Record("-- " + Deadlocked(Java(NewestJdk()) + "-XX:+UseCompactObjectHeaders ", "1.5"));

  EXPECT_EQ(CyclesOf(DeadlocksIn("recorded.pb.gz")), (Cycles{kMonitors, kMixed}));
}

TEST_F(Deadlocks, AreFoundByTheAgentInEveryWindow) {
  const Job agent(kInNewPidNamespace + "bash -c 'locks deadlocked 600 & " + UntilItRuns("locks") +
                  "exec everflame agent -p $! --window 200ms --listen 127.0.0.1:0'");
  const std::string address = agent.Await(R"(listening on (http://127\.0\.0\.1:\d+)\D)");
  const auto fetch = "curl -fsS --noproxy '*' -o past.pb.gz " + address + "/api/v1/profile";
  const auto waits = [] { return Samples::Load("past.pb.gz").With("thread", "ring-a"); };
  ASSERT_TRUE(Eventually([&] { return Shell(fetch).status == 0 && waits().offcpu() > 1.5; }));

  EXPECT_EQ(CyclesOf(DeadlocksIn("past.pb.gz")),
            (Cycles{{"ring-a", "ring-b", "ring-c"}, {"selfish"}}));
  EXPECT_GT(waits().With("deadlock", "true").offcpu(),
            0.8 * waits().With("state", "lock").offcpu());
}

}  // namespace
}  // namespace everflame::test
