// The whole collector, on recorded cases. Each result is held against what its workload printed,
// and against its golden text.
#include <gmock/gmock.h>
#include <re2/re2.h>

#include <filesystem>
#include <numeric>

#include "tests/integration/support/samples.h"
#include "tests/replay/support/adapter.h"
#include "tests/replay/support/case_file.h"
#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/pprof.h"

namespace everflame::replay {
namespace {

using test::Names;
using test::Sample;
using test::Samples;
using testing::Contains;
using testing::IsEmpty;
using testing::IsSupersetOf;
using Strings = std::vector<std::string>;

std::string PathOf(const std::string& file) { return EVERFLAME_CASES "/" + file; }

pb::Case CaseNamed(const std::string& name) { return LoadCase(PathOf(name + ".case.xz")).value(); }

Samples SamplesOf(const Profile& profile) {
  const std::string path = fmt::format("{}replay-{}.pb.gz", testing::TempDir(), getpid());
  EXPECT_TRUE(ReplacePrivateFileDurably(path, EncodePprof(profile)).ok());
  Samples samples = Samples::Load(path);
  std::filesystem::remove(path);
  return samples;
}

struct Replayed {
  explicit Replayed(pb::Case loaded) : recorded(std::move(loaded)) {}

  // The rest of each line that the workloads began with `name`.
  Strings Printed(std::string_view name) const {
    Strings values;
    for (std::string_view line : Split(recorded.command_output(), '\n')) {
      if (TakeUntil(line, ' ') == name) values.emplace_back(line);
    }
    return values;
  }
  double Truth(std::string_view name) const { return std::stod(Printed(name).at(0)); }

  // The sum of a JVM's readings.
  double Usage(const std::string& service, const std::string& metric) const {
    const auto& values = result.usage.at({{"service_name", service}}).at("everflame_jvm_" + metric);
    return std::accumulate(values.begin(), values.end(), 0.0);
  }

  const pb::Case recorded;
  const Result result = Replay(recorded);
  const Samples samples = SamplesOf(result.profile);
};

// Within a share of the truth.
auto Near(double truth, double share) { return testing::DoubleNear(truth, truth * share); }

// Whether there are samples, and all have these frames next to each other, outermost first.
testing::AssertionResult AllHaveCalls(const Samples& samples, const Strings& calls) {
  const Samples wrong = samples.Where([&](const Sample& sample) {
    return !sample.complete() || std::ranges::search(sample.user_frames, calls).empty();
  });
  return testing::AssertionResult(!samples.empty() && wrong.empty()) << wrong;
}

Strings AllCases() {
  Strings names;
  for (const auto& entry : std::filesystem::directory_iterator(EVERFLAME_CASES)) {
    if (entry.path().extension() == ".xz") names.push_back(entry.path().stem().stem());
  }
  std::ranges::sort(names);
  return names;
}

using EveryCase = testing::TestWithParam<std::string>;

TEST_P(EveryCase, GivesItsGoldenText) {
  const Result result = Replay(CaseNamed(GetParam()));
  const std::string text = Describe(result);
  const std::string golden = ReadFile(PathOf(GetParam() + ".txt"), 64 << 20).value();

  const std::vector<std::string_view> lines = Split(text, '\n');
  const std::vector<std::string_view> golden_lines = Split(golden, '\n');
  const auto [ours, theirs] = std::ranges::mismatch(lines, golden_lines);
  EXPECT_TRUE(text == golden) << "line " << ours - lines.begin() + 1 << " is\n  "
                              << (ours == lines.end() ? "" : *ours) << "\nand should be\n  "
                              << (theirs == golden_lines.end() ? "" : *theirs)
                              << "\nReads that the case lacks: "
                              << testing::PrintToString(result.misses)
                              << "\nRun tests/replay/cases/rewrite-goldens, and judge the diff.";
}

INSTANTIATE_TEST_SUITE_P(Replay, EveryCase, testing::ValuesIn(AllCases()), [](const auto& each) {
  std::string name = each.param;
  RE2::GlobalReplace(&name, R"(\W)", "_");
  return name;
});

TEST(NativeCase, SharesCpuTimeAsTheProgramMeasuredIt) {
  const Replayed run(CaseNamed("native"));

  for (const char* phase :
       {"in_callback", "in_signal_handler", "in_deep_stack", "in_vdso", "in_plt_stub"}) {
    EXPECT_NEAR(run.samples.Under(phase).cpu(), run.Truth(phase), 0.04) << phase;
    EXPECT_TRUE(AllHaveCalls(run.samples.Under(phase), {"main", "repeat", phase})) << phase;
  }
}

TEST(NativeCase, UnwindsThroughDeepStacksSignalsAndTheVdso) {
  const Samples samples = Replayed(CaseNamed("native")).samples;

  Strings descent(700, "descend");
  descent.insert(descent.begin(), "in_deep_stack");
  descent.emplace_back("at_the_bottom");
  EXPECT_TRUE(AllHaveCalls(samples.Under("at_the_bottom"), descent));
  EXPECT_TRUE(AllHaveCalls(samples.Under("handle_signal"), {"repeat", "in_signal_handler"}));
  EXPECT_TRUE(AllHaveCalls(samples.Under("in_vdso").Under("__vdso_clock_gettime"),
                           {"in_vdso", "wall_seconds", "read_clock"}));
}

TEST(NativeCase, FollowsForksAndExecsAndTellsWaitsApart) {
  const Replayed run(CaseNamed("native"));
  const Samples waits = run.samples.With("thread", "waiter").Under("wait_here");
  const Strings truths = run.Printed("offcpu");
  constexpr size_t kRounds = 20;
  ASSERT_EQ(truths.size(), 3 * kRounds);

  size_t round = 0;
  for (const auto& [state, function] :
       {std::pair{"lock", "pass_mutex"}, {"sleep", "sleep_a_while"}, {"pipe", "read_byte"}}) {
    double truth = 0;
    for (size_t i = 0; i < kRounds; ++i) truth += std::stod(truths[round++]);
    const Samples these = waits.Under(function);
    EXPECT_THAT(these.offcpu(), Near(truth, 0.02)) << state;
    EXPECT_THAT(these.With("state", state).offcpu(), Near(truth, 0.1)) << these;
    EXPECT_TRUE(AllHaveCalls(these, {"run_waiter", "wait_here", function}));
  }
  EXPECT_EQ(waits.Values("pid").size(), 3U);
  EXPECT_EQ(waits.Values("process"), Names{"wait_states"});
  EXPECT_EQ(run.samples.With("pid", std::to_string(run.recorded.command_pid())).Values("process"),
            (Names{"sh", "jit"}));
}

TEST(NativeCase, NamesGeneratedCodeFromThePerfMap) {
  const Samples samples = Replayed(CaseNamed("native")).samples;

  for (const char* name : {"generated_one", "[unnamed JIT code]"}) {
    EXPECT_THAT(samples.Under(name).cpu(), Near(0.3, 0.15)) << name;
    EXPECT_TRUE(AllHaveCalls(samples.Under(name), {"obey", "call_generated", name}));
  }
}

TEST(GoCase, JoinsTheSystemStackToItsGoroutine) {
  const Samples samples = Replayed(CaseNamed("go")).samples;

  const Samples moving = samples.Under("runtime.copystack").Under("runtime.newstack");
  EXPECT_GT(moving.cpu(), 0.3 * samples.cpu());
  EXPECT_TRUE(AllHaveCalls(moving, {"main.descend", "runtime.morestack", "runtime.newstack"}));
  EXPECT_TRUE(AllHaveCalls(
      samples.Under("main.descend"),
      {"runtime.goexit", "main.main.gowrap1", "main.handle", "main.parse", "main.descend"}));
  EXPECT_EQ(samples.Under("main.descend").Values("runtime"), Names{"go"});
}

TEST(JvmCase, HasTheFramesThatTheJvmPrinted) {
  const Replayed run(CaseNamed("jvm"));
  const Samples bottom = run.samples.Under("Chain.atTheBottom");

  Names kinds;
  const Samples wrong = bottom.Where([&](const Sample& sample) {
    Strings callers;
    for (const test::JavaFrame& frame : sample.java_frames) {
      kinds.insert(frame.mapping);
      if (frame.name == "Chain.atTheBottom") break;
      callers.push_back(fmt::format("{}({}:{})", frame.name, frame.file, frame.line));
    }
    return !sample.complete() || callers != run.Printed("frame");
  });
  EXPECT_TRUE(wrong.empty()) << wrong;
  EXPECT_EQ(kinds, (Names{"[java:compiled]", "[java:inlined]", "[java:interpreted]"}));
  EXPECT_THAT(bottom.Under("Chain.spin").wall(), Near(0.5, 0.15));
  EXPECT_THAT(bottom.With("state", "sleep").offcpu(), Near(0.2, 0.02));
  EXPECT_EQ(bottom.Values("thread"), Names{"a-thread-name-that-is-40-characters-long"});
  EXPECT_EQ(bottom.Values("service_name"), Names{"Chain"});
  EXPECT_EQ(bottom.Values("runtime"), Names{"jvm"});
}

TEST(JvmCase, TellsWhatThreadsWaitForAndDo) {
  const Replayed run(CaseNamed("jvm"));

  for (const auto& [thread, state] : {std::pair{"monitor", "lock"},
                                      {"reentrant_lock", "lock"},
                                      {"read_lock", "lock"},
                                      {"sleeper", "sleep"}}) {
    const Samples waits = run.samples.With("thread", thread).With("state", state).Complete();
    EXPECT_THAT(waits.offcpu(), Near(run.Truth(thread), 0.05)) << thread;
  }
  EXPECT_GT(run.samples.With("thread", "fixed_pool").With("state", "idle").offcpu(), 0.8);
  EXPECT_EQ(run.samples.With("thread", "C2 CompilerThread0").Values("activity"), Names{"jit"});
  EXPECT_THAT(run.samples.Values("activity"), IsSupersetOf({"app", "gc", "jit"}));
  EXPECT_TRUE(AllHaveCalls(run.samples.Under("Java_java_util_zip_Deflater_deflateBytesBytes"),
                           {"States.main", "States.compress"}));
}

double PausedSeconds(const Replayed& run) {
  return run.samples.Under("Heap.spinThroughCollections").With("state", "gc_pause").offcpu();
}

// A pause contains the collection, and lies within a safepoint. The JVM times both itself.
TEST(JvmCase, SeesPausesThroughSymbols) {
  const Replayed run(CaseNamed("jvm"));

  for (const double seconds : {PausedSeconds(run), run.Usage("Heap", "gc_pause_seconds") / 1e9}) {
    EXPECT_GE(seconds, run.Truth("collect_gc_seconds"));
    EXPECT_LE(seconds, run.Usage("Heap", "safepoint_seconds_total") / 1e9);
  }
}

TEST(JvmCase, SeesPausesThroughUsdtProbes) {
  const Replayed run(CaseNamed("jvm_stripped"));

  EXPECT_GE(PausedSeconds(run), run.Truth("collect_gc_seconds"));
  // They all came in the batch in which the JVM exited.
  EXPECT_GE(run.Usage("Heap", "gc_pause_seconds") / 1e9, run.Truth("collect_gc_seconds"));
  EXPECT_EQ(run.samples.With("thread", "GC Thread#0").Values("activity"), Names{"gc"});
}

TEST(JvmCase, GivesAllocationsTheirSiteAndClass) {
  const Replayed run(CaseNamed("jvm"));
  const Samples allocations =
      run.samples.Where([](const Sample& sample) { return sample.allocated > 0; });

  EXPECT_THAT(allocations.Under("Heap.allocate").allocated(),
              Near(run.Truth("allocate_bytes"), 0.15));
  EXPECT_EQ(allocations.Under("Heap.allocateBytes").Values("class"), Names{"byte[]"});
  EXPECT_EQ(allocations.Under("Heap.allocateLongs").Values("class"), Names{"long[]"});
}

TEST(ReadsThatACaseLacks, FailAndAreCounted) {
  pb::Case recorded = CaseNamed("jvm_stripped");
  recorded.clear_memories();
  const Replayed run(std::move(recorded));

  EXPECT_THAT(run.result.misses, Contains(testing::StartsWith("address ")));
  EXPECT_THAT(run.result.losses, Contains(testing::Key("jvms_not_readable")));
  EXPECT_THAT(run.samples.FrameNames(R"(^Heap\.)"), IsEmpty());
}

TEST(ReadsThatACaseLacks, NeverReachThisMachinesFiles) {
  pb::Case recorded = CaseNamed("native");
  recorded.clear_lookups();
  const Replayed run(std::move(recorded));

  EXPECT_THAT(run.result.misses, Contains("the path /proc/kallsyms"));
  EXPECT_THAT(run.samples.FrameNames("^(main|clone3|do_syscall_64)$"), IsEmpty());
}

}  // namespace
}  // namespace everflame::replay
