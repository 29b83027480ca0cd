// Java stacks, read from outside the JVM. Each class in tests/workloads/java explains what it does.
#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "tests/integration/support/jvms.h"

namespace everflame::test {
namespace {

using JavaStacks = JdkTest;
using VirtualThreads = JdkTest;
using Jvms = ScratchTest;

Recording RecordJava(const std::string& command) { return Record("-F 499 -- " + command); }

// Spelt as in a Java stack trace.
std::vector<std::string> CallersOf(const std::string& method, const Sample& sample) {
  std::vector<std::string> callers;
  for (const JavaFrame& frame : sample.java_frames) {
    if (frame.name == method) break;
    callers.push_back(frame.name + "(" + frame.file + ":" + std::to_string(frame.line) + ")");
  }
  return callers;
}

std::vector<std::string> PrintedFrames(const Outcome& run) {
  std::vector<std::string> frames;
  std::istringstream words(run.out);
  for (std::string name, value; words >> name >> value;) {
    if (name == "frame") frames.push_back(value);
  }
  return frames;
}

Samples WithFrameIn(const std::string& mapping, const std::string& name, const Samples& samples) {
  return samples.Where([&](const Sample& sample) {
    return std::ranges::any_of(sample.java_frames, [&](const JavaFrame& frame) {
      return frame.mapping == mapping && frame.name == name;
    });
  });
}

// Returns the samples at the bottom of the chain.
Samples ExpectTheExactChain(const Recording& run) {
  const std::vector<std::string> truth = PrintedFrames(run);
  EXPECT_EQ(truth.size(), 301U) << run.out;
  const Samples bottom = run.samples.Under("Chain.atTheBottom");
  const Samples whole = bottom.Complete();
  const Samples wrong = whole.Where(
      [&](const Sample& sample) { return CallersOf("Chain.atTheBottom", sample) != truth; });
  if (!wrong.empty()) EXPECT_EQ(CallersOf("Chain.atTheBottom", wrong.front()), truth) << wrong;

  EXPECT_GT(whole.cpu(), 0.97 * bottom.cpu()) << bottom.Incomplete();
  EXPECT_GT(whole.Under("Chain.spin").cpu(), 0.02) << run.samples;
  EXPECT_GT(whole.Under("Chain.spin").wall(), 0.35) << bottom;
  EXPECT_GT(whole.Under("Workload.sleep").offcpu(), 0.18) << bottom;
  EXPECT_EQ(bottom.Values("thread"), Names{"a-thread-name-that-is-40-characters-long"});
  return bottom;
}

TEST_P(JavaStacks, AreTheExactChainOnAndOffTheCpuWithNoFlags) {
  const Samples bottom = ExpectTheExactChain(RecordJava(Java(GetParam()) + "Chain"));

  EXPECT_FALSE(WithFrameIn("[java:inlined]", "Chain.second", bottom).empty() &&
               WithFrameIn("[java:inlined]", "Chain.third", bottom).empty());
  EXPECT_FALSE(WithFrameIn("[java:interpreted]", "Chain.atTheBottom", bottom).empty());
  EXPECT_EQ(bottom.Values("runtime"), Names{"jvm"});
  EXPECT_EQ(bottom.Values("service_name"), Names{"Chain"});
}

TEST_P(JavaStacks, EndInAnInlinedLeafUnderDebugNonSafepoints) {
  const Recording run = RecordJava(
      Java(GetParam()) + "-Xbatch -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints Chain");

  const Samples spin = ExpectTheExactChain(run).Under("Chain.spin");
  const double line = run.Truth("mix_line");
  const Samples leaf = spin.Where([&](const Sample& sample) {
    const JavaFrame& frame = sample.java_frames.back();
    return frame.name == "Chain.mix" && frame.line == line && frame.mapping == "[java:inlined]";
  });
  EXPECT_GT(leaf.cpu(), 0.5 * spin.cpu()) << spin;
}

TEST_P(JavaStacks, AreExactInTheInterpreter) {
  const Samples bottom = ExpectTheExactChain(RecordJava(Java(GetParam()) + "-Xint Chain"));

  EXPECT_GT(WithFrameIn("[java:interpreted]", "Chain.mix", bottom).cpu(), 0.2 * bottom.cpu());
}

TEST_P(JavaStacks, AreExactInC1CodeThatIsDeoptimised) {
  ExpectTheExactChain(RecordJava(Java(GetParam()) + "-XX:TieredStopAtLevel=1 Chain deoptimise"));
}

// A sample that is read after its class has gone may lack the name, but must not get another's.
void ExpectEachPluginOnlyInItsThread(const Recording& run) {
  const Samples plugins = run.samples.Where(
      [](const Sample& sample) { return sample.labels.at("thread").starts_with("Plugin"); });
  for (const std::string& thread : plugins.Values("thread")) {
    EXPECT_THAT(plugins.With("thread", thread).FrameNames(R"(^Plugin\d)"),
                testing::IsSubsetOf({thread + ".run"}));
  }
  EXPECT_GT(plugins.Matching(R"(^Plugin\d)").cpu(), 0.5 * plugins.cpu()) << plugins;
}

TEST_P(JavaStacks, NeverTakeTheNameOfAnUnloadedClass) {
  const Recording run = RecordJava(Java(GetParam()) + "Generations 8");

  EXPECT_GE(run.Truth("unloaded"), 4);
  ExpectEachPluginOnlyInItsThread(run);
}

INSTANTIATE_TEST_SUITE_P(Jdk, JavaStacks, EveryJdk(), testing::PrintToStringParamName());

TEST_P(VirtualThreads, StandOnTheirCarrierAndMarkFrozenFrames) {
  const Samples samples = RecordJava(Java(GetParam()) + "Virtual").samples;

  for (const std::string method : {"Virtual.beforeYield", "Virtual.afterYield"}) {
    const Samples spin = samples.Under(method);
    const Samples right =
        spin.Under("java.util.concurrent.ForkJoinWorkerThread.run")
            .Complete()
            .Where([&](const Sample& sample) {
              const size_t depth = sample.CountFrames(R"(^Virtual\.descend$)");
              return depth == 50 || (method == "Virtual.afterYield" && depth < 50 &&
                                     sample.HasFrame("[frozen frames]"));
            });
    EXPECT_GT(right.cpu(), 0.95 * spin.cpu()) << method << ": " << spin;
  }
}

INSTANTIATE_TEST_SUITE_P(Jdk, VirtualThreads, EveryJdk(/*oldest=*/21),
                         testing::PrintToStringParamName());

TEST_F(Jvms, KeepTheirChainThroughDeoptimisedC2Code) {
  for (const int jdk : {8, NewestJdk()}) {
    SCOPED_TRACE(jdk);
    ExpectTheExactChain(RecordJava(Java(jdk) + "-Xbatch -XX:-TieredCompilation Chain deoptimise"));
  }
}

TEST_F(Jvms, ReachTheRootFromInsideAStringComparison) {
  for (const int jdk : {8, NewestJdk()}) {
    const Samples comparing =
        RecordJava(Java(jdk) + "-Xbatch CompareStrings").samples.Matching("^CompareStrings");

    EXPECT_GT(comparing.Complete().cpu(), 0.95 * comparing.cpu()) << jdk << comparing.Incomplete();
  }
}

TEST_F(Jvms, WhoseCodeCacheIsFlushedNeverShowTheCodeThatLayThereBefore) {
  const Recording run =
      RecordJava(Java(NewestJdk()) +
                 "-Xcomp -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=3m Generations 8");

  EXPECT_GT(run.Truth("freed_code_bytes"), 0);
  ExpectEachPluginOnlyInItsThread(run);
}

TEST_F(Jvms, ThatAreLockedDownShowJavaFramesAndAreNotDisturbed) {
  const std::string with_read_only_tmp =
      R"(unshare --mount sh -c 'mount -o remount,bind,ro /tmp && exec "$@"' sh )";
  for (const std::string& java :
       {Java(8) + "-Xrs -XX:+DisableAttachMechanism -XX:+PerfDisableSharedMem ",
        Java(NewestJdk()) + "-Xrs -XX:+DisableAttachMechanism -XX:+PerfDisableSharedMem ",
        Java(17) + "-XX:-UsePerfData ", with_read_only_tmp + Java(17)}) {
    const Recording run = RecordJava(java + "Spin 0.4");

    EXPECT_GT(run.samples.Under("Workload.spin").Under("Spin.main").Complete().wall(), 0.25)
        << java << run.samples;
    EXPECT_EQ(run.out, "finished\n") << java;
  }
}

TEST_F(Jvms, NameALambdaAlikeInEveryRun) {
  for (const int jdk : {17, 8, 11, NewestJdk()}) {
    const Samples hot = RecordJava(Java(jdk) + "Spin 0.3").samples.Under("Workload.spin");

    EXPECT_EQ(hot.FrameNames("^Spin"),
              (Names{"Spin.main", "Spin$$Lambda.run", "Spin.lambda$main$0"}))
        << jdk;
  }
}

TEST_F(Jvms, AreNamedAfterTheirJar) {
  Output(JdkTool(17, "jar") + "cfe billing.jar Spin -C " EVERFLAME_WORKLOADS
                              "/java Spin.class -C " EVERFLAME_WORKLOADS "/java Workload.class");

  const Samples samples = RecordJava(JdkTool(17, "java") + "-jar billing.jar 0.4").samples;

  EXPECT_THAT(samples.Under("Workload.spin").Values("service_name"),
              testing::ElementsAre(testing::StartsWith("billing")));
}

TEST_F(Jvms, ThatAreKilledWhileBeingReadHarmNothing) {
  const Recording run = Record(
      "-F 1999 -e cpu,offcpu,alloc -- bash -c 'for life in 0.03 0.07 0.15 0.3 0.45 0.6; do "
      "timeout --foreground -s KILL $life " +
      Java(17) + "-XX:+PerfDisableSharedMem Generations 99; done; " + Java(17) + "Chain'");

  ExpectTheExactChain(run);
}

TEST_F(Jvms, RunningJavacReachTheRootWithNames) {
  Output(JdkTool(25, "jar") + "xf " + RequireTool("jdk25") +
         "/lib/jvm/lib/src.zip java.base/java/util");
  const Samples samples = Record("-F 999 -e cpu -- " + JdkTool(25, "javac") +
                                 "-nowarn -d classes --patch-module java.base=java.base "
                                 "java.base/java/util/concurrent/*.java")
                              .samples;

  const Names tids = samples.Under("com.sun.tools.javac.Main.main").Values("tid");
  ASSERT_EQ(tids.size(), 1U) << samples;
  const Samples main = samples.With("tid", *tids.begin());
  EXPECT_GT(main.Complete().cpu(), 0.99 * main.cpu()) << main.Incomplete();
  const Samples unnamed = main.Under("[unnamed JIT code]");
  EXPECT_LT(unnamed.cpu(), 0.01 * main.cpu()) << unnamed;
}

TEST_F(Jvms, WhoseTablesLackAFieldKeepNativeFramesAndThePerfMap) {
  const Samples samples = RecordJava("java-recursion -XX:+DumpPerfMapAtExit 3 0.5").samples;

  const Samples bottom = samples.Matching(R"(Recursion\.atTheBottom)");
  EXPECT_GT(bottom.Under("JavaMain").Complete().cpu(), 0.9 * bottom.cpu()) << samples;
  EXPECT_FALSE(samples.mappings().contains("[java:compiled]"));
}

TEST_F(Jvms, AreExplainedByDoctor) {
  const auto diagnose = [](const std::string& java) {
    const Job jvm("exec " + java + "-XX:+PerfDisableSharedMem Spin 0 never");
    jvm.Await("(ready)");
    return Shell("everflame doctor -p " + std::to_string(jvm.pid()));
  };

  const Outcome sound = diagnose(Java(17));
  EXPECT_EQ(sound.status, 0) << sound.out;
  EXPECT_THAT(sound.out, testing::ContainsRegex("Java|JVM"));
  EXPECT_THAT(sound.out, testing::Not(testing::HasSubstr("_constMethod")));
  EXPECT_THAT(diagnose(AlteredJava("lacking-field")).out, testing::HasSubstr("_constMethod"));
  EXPECT_THAT(diagnose(AlteredJava("stripped")).out, testing::HasSubstr("symbol table"));
}

}  // namespace
}  // namespace everflame::test
