// What a JVM's threads wait for, its pauses and its allocations, against the JVM's own counters.
#include <gmock/gmock.h>

#include "tests/integration/support/jvms.h"

namespace everflame::test {
namespace {

using JavaThreads = JdkTest;
using JavaAllocations = JdkTest;
using JvmProbes = ScratchTest;

void ExpectWaitsToBe(const std::string& state, const Samples& samples) {
  const Samples waits = samples.Without("state", "runqueue");
  EXPECT_GT(waits.With("state", state).offcpu(), 0.9 * waits.offcpu()) << state << ": " << waits;
}

TEST_P(JavaThreads, WaitInTheRightStateAndShowJniAndVmFrames) {
  const Recording run = Record("-F 499 -- " + Java(GetParam()) + "States");

  for (const auto& [thread, state] : {std::pair{"monitor", "lock"},
                                      {"reentrant_lock", "lock"},
                                      {"read_lock", "lock"},
                                      {"sleeper", "sleep"}}) {
    const Samples waits = run.samples.With("thread", thread).Matching(R"(^States\.lambda\$timed)");
    EXPECT_TRUE(run.Near(waits.Complete().offcpu(), run.Truth(thread), 0.15)) << thread;
    ExpectWaitsToBe(state, waits);
  }
  ExpectWaitsToBe("idle", run.samples.With("thread", "fixed_pool"));
  ExpectWaitsToBe("idle", run.samples.Under("java.util.concurrent.ForkJoinPool.runWorker"));

  const Samples jni = run.samples.Matching("^Java_java_util_zip_Deflater_deflateBytes");
  EXPECT_GT(jni.Matching(R"(^java\.util\.zip\.Deflater\.deflateBytes)")
                .Under("States.compress")
                .Complete()
                .cpu(),
            0.95 * jni.cpu())
      << jni;
  const Samples vm = run.samples.Under("JVM_FillInStackTrace");
  EXPECT_GT(vm.Under("States.fillInStackTraces").Complete().cpu(), 0.9 * vm.cpu()) << vm;
}

using JavaThreadNames = ScratchTest;

// Such a header is the default from JDK 27.
TEST_F(JavaThreadNames, AreReadFromObjectsWithCompactHeaders) {
  const Samples samples =
      Record("-- " + Java(NewestJdk()) + "-XX:+UseCompactObjectHeaders Initialisers").samples;

  EXPECT_THAT(samples.Values("thread"), testing::Contains("Reference Handler"));
}

INSTANTIATE_TEST_SUITE_P(Jdk, JavaThreads, EveryJdk(), testing::PrintToStringParamName());

Recording RecordHeap(const std::string& java, const std::string& steps) {
  return Record("-F 499 -- " + java + "-Xms256m -Xmx256m Heap " + steps);
}

void ExpectActivities(const Samples& samples) {
  EXPECT_EQ(samples.With("thread", "bystander").Values("activity"), Names{"app"});
  EXPECT_EQ(samples.Matching("^CompileBroker::invoke_compiler").Values("activity"), Names{"jit"});
  const Samples housekeeping = samples.Without("activity", "app").Without("activity", "jit");
  EXPECT_GT(housekeeping.With("activity", "gc").cpu(), 0.7 * housekeeping.cpu())
      << housekeeping.Without("activity", "gc");
  const Samples mistaken =
      samples.With("activity", "app")
          .Matching(
              R"(^(VMThread|GangWorker|WorkerThread|GCTaskThread|ConcurrentGCThread)::run\b)");
  EXPECT_LT(mistaken.cpu(), 0.01) << mistaken;
}

void ExpectThePauseTime(const Recording& run) {
  const Samples stopped = run.samples.Under("Heap.spinThroughCollections").Complete();
  EXPECT_TRUE(
      run.Near(stopped.With("state", "gc_pause").offcpu(), run.Truth("collect_gc_seconds"), 0.15))
      << stopped;
}

// A JDK's version, and the name of a collector.
class Collectors : public ScratchTest,
                   public testing::WithParamInterface<std::pair<int, std::string>> {
 protected:
  static Recording Collect() {
    return RecordHeap(Java(GetParam().first) + "-XX:+Use" + GetParam().second + "GC ",
                      "retain collect");
  }
};

std::string CollectorName(const testing::TestParamInfo<Collectors::ParamType>& info) {
  return info.param.second + "On" + std::to_string(info.param.first);
}

class Stopping : public Collectors {};
class Concurrent : public Collectors {};

TEST_P(Stopping, CollectorsAreGcActivityAndPauseTheStackThatRan) {
  const Recording run = Collect();

  ExpectActivities(run.samples);
  ExpectThePauseTime(run);
}

INSTANTIATE_TEST_SUITE_P(Jvm, Stopping,
                         testing::ValuesIn(std::vector<Collectors::ParamType>{
                             {8, "Parallel"},
                             {8, "G1"},
                             {11, "G1"},
                             {17, "Serial"},
                             {21, "G1"},
                             {NewestJdk(), "Parallel"},
                             {NewestJdk(), "G1"}}),
                         CollectorName);

TEST_P(Concurrent, CollectorsAreGcActivityAndTheirCyclesAreNotPauses) {
  const Recording run = Collect();

  ExpectActivities(run.samples);
  const Samples bystander = run.samples.Under("Heap.spinThroughCollections");
  EXPECT_LT(bystander.With("state", "gc_pause").offcpu(), 0.5 * run.Truth("collect_gc_seconds"))
      << bystander;
}

INSTANTIATE_TEST_SUITE_P(
    Jvm, Concurrent,
    testing::ValuesIn(std::vector<Collectors::ParamType>{
        {17, "Z"}, {NewestJdk(), "Z"}, {17, "Shenandoah"}, {NewestJdk(), "Shenandoah"}}),
    CollectorName);

TEST_F(JvmProbes, TellOtherSafepointsFromCollections) {
  for (const int jdk : {8, 17, NewestJdk()}) {
    const Samples samples = RecordHeap(Java(jdk), "dump").samples;

    const Samples stopped = samples.Under("Heap.spinThroughDumps").Complete();
    EXPECT_GT(stopped.With("state", "safepoint").offcpu(),
              stopped.With("state", "gc_pause").offcpu())
        << jdk << ": " << stopped;
    EXPECT_EQ(samples.Matching(R"(^VM_ThreadDump::doit\b)").Values("activity"), Names{"vm"}) << jdk;
  }
}

TEST_F(JvmProbes, FindPausesWithoutASymbolTable) {
  ExpectThePauseTime(RecordHeap(AlteredJava("stripped") + "-XX:+UseG1GC ", "retain collect"));
}

// The shell starts the JVM after the recording has begun and outlives it, as a build tool would.
TEST_P(JavaAllocations, AddUpAndSplitBySiteAndClass) {
  const Recording run = Record("-e cpu,alloc -- bash -c 'sleep 0.2; " + Java(GetParam()) +
                               "-Xmx64m -Xmn32m Heap allocate; true'");

  const Samples both = run.samples.Under("Heap.allocate");
  const double truth = run.Truth("allocate_bytes");
  ASSERT_NEAR(both.allocated(), truth, 0.1 * truth);
  EXPECT_NEAR(
      both.Under("Heap.allocateBytes").With("class", "byte[]").allocated() / both.allocated(), 0.75,
      0.07);
  EXPECT_NEAR(
      both.Under("Heap.allocateLongs").With("class", "long[]").allocated() / both.allocated(), 0.25,
      0.07);
}

INSTANTIATE_TEST_SUITE_P(Jdk, JavaAllocations, EveryJdk(), testing::PrintToStringParamName());

}  // namespace
}  // namespace everflame::test
