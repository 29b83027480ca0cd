#include "userspace/analysis/diff/diff.h"

#include <nlohmann/json.hpp>

#include "tests/unit/profile/test_profiles.h"
#include "userspace/analysis/diff/names.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/render/diff_text.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr int64_t kPeriod = 10'000'000;

// Commas stand for line ends.
Profile Counts(std::string folded) {
  std::ranges::replace(folded, ',', '\n');
  return DecodeFolded(folded).value();
}

Diff Compare(const std::string& before, const std::string& after, const DiffOptions& options = {}) {
  return CompareProfiles(Counts(before), Counts(after), options).value();
}

TEST(Diff, TakesALevelForAReadingAndNotForOneRandomSample) {
  const auto heap = [](int64_t bytes) {
    return MakeProfile({{"main;load", {bytes}}}, {{"heap", "bytes", /*is_level=*/true}});
  };

  const Diff diff = CompareProfiles(heap(15'000'000), heap(200'000'000), {}).value();

  ASSERT_EQ(diff.changes.size(), 1U);
  EXPECT_EQ(diff.changes[0].function, "load");
  EXPECT_THAT(CompareProfiles(heap(15'000'000), heap(15'000'100), {}).value().changes, IsEmpty());
}

// "+f" if f grew with its callees, and "-f." if its own code shrank.
std::vector<std::string> Causes(const Diff& diff) {
  std::vector<std::string> causes;
  causes.reserve(diff.changes.size());
  for (const Diff::Change& change : diff.changes) {
    causes.push_back((change.amounts.change() > 0 ? "+" : "-") + change.function +
                     (change.own ? "." : ""));
  }
  return causes;
}

// Each stack has that many samples of `period`.
Profile Sampled(const std::map<std::string, int64_t>& counts, int64_t period = kPeriod) {
  std::vector<TestSample> samples;
  samples.reserve(counts.size());
  for (const auto& [stack, count] : counts) samples.push_back({stack, {count * period, count}});
  return MakeProfile(samples, {{"cpu", "nanoseconds"}, {"samples", "count"}});
}

// A run of a program in which `planted` has a tenth of the time, and 100 functions the rest.
Profile Simulate(std::mt19937& random, double seconds, int64_t period, double planted_factor = 1) {
  const double samples = seconds * 1e9 / static_cast<double>(period) *
                         std::uniform_real_distribution(1.0, 1.1)(random);  // The machine's mood.
  const auto draw = [&](double share) {
    return std::poisson_distribution<int64_t>(samples * share)(random);
  };
  std::map<std::string, int64_t> counts = {{"main;part1;planted", draw(0.1 * planted_factor)}};
  for (int i = 1; i <= 100; ++i)
    counts[fmt::format("main;part{};f{}", i % 5, i)] = draw(0.1735 / i);
  return Sampled(counts, period);
}

TEST(DiffStatistics, UnchangedCodeOnAWanderingMachineRarelyShowsAnything) {
  std::mt19937 random(1);
  int alarms = 0;
  for (int pair = 0; pair < 60; ++pair) {
    const double seconds = std::array{1, 3, 10}[pair % 3];
    const int64_t period = std::array{kPeriod, kPeriod / 10}[pair % 2];
    const Profile before = Simulate(random, seconds, period);
    const Profile after = Simulate(random, seconds, pair % 5 == 0 ? 5 * period : period);
    const Diff diff = CompareProfiles(before, after, {.fail_above = 0.05}).value();
    alarms += diff.gate->tripped || !diff.changes.empty() ? 1 : 0;
  }
  EXPECT_LE(alarms, 2);
}

TEST(DiffStatistics, ADoubledTenthIsTheOnlyChangeAndTripsTheGate) {
  std::mt19937 random(2);
  for (int pair = 0; pair < 20; ++pair) {
    const Profile before = Simulate(random, 3, kPeriod / 10);
    const Profile after = Simulate(random, 3, kPeriod / 10, 2);
    const Diff diff = CompareProfiles(before, after, {.fail_above = 0.05}).value();
    EXPECT_THAT(Causes(diff), ElementsAre("+planted."));
    EXPECT_EQ(diff.gate->function, "planted");
  }
}

TEST(DiffStatistics, TimeWithoutAStackIsNoFunctionAndMakesNoneGrow) {
  const DiffOptions gate{.fail_above = 0.05};
  const std::string whole = "main;a 4000,main;b 3000,main;c 2000,main;d 1000";
  const std::string half = "main;a 2000,main;b 1500,main;c 1000,main;d 500,[no stack] 5000";
  for (const Diff& same : {Compare(half, whole, gate), Compare(whole, half, gate),
                           Compare("[no stack] 10000", whole, gate)}) {
    EXPECT_THAT(Causes(same), IsEmpty());
    EXPECT_EQ(same.common_factor, 1);
    EXPECT_FALSE(same.gate->tripped) << same.gate->function;
    EXPECT_THAT(same.notes, ElementsAre(HasSubstr("No stack was seen")));
  }

  const Diff more = Compare(whole, whole + ",[no stack] 5000", gate);
  EXPECT_THAT(Causes(more), IsEmpty());
  EXPECT_TRUE(more.gate->tripped);
  EXPECT_EQ(more.gate->function, "") << "only the total has grown";
  const Diff grown = Compare(half, "main;a 4000,main;b 3000,main;c 2000,main;d 3000", gate);
  EXPECT_THAT(Causes(grown), ElementsAre("+d."));
  EXPECT_EQ(grown.gate->function, "d");
}

TEST(DiffStatistics, LongRunsShowASmallGrowthOfEverything) {
  const auto trips = [](int64_t samples, std::optional<double> drift) {
    const Profile before = Sampled({{"main", samples}}, kPeriod / 10);
    const Profile after = Sampled({{"main", samples * 108 / 100}}, kPeriod / 10);
    return CompareProfiles(before, after, {.drift = drift, .fail_above = 0.05})->gate->tripped;
  };
  EXPECT_FALSE(trips(10'000, std::nullopt));
  EXPECT_TRUE(trips(10'000, 0));
  EXPECT_TRUE(trips(60'000, std::nullopt));
}

TEST(DiffCauses, NameWhereTheChangeBegins) {
  const std::string before = "m;a;x 1000,m;a;y 1000,m;b 500,m;b;x 1000,m;c;d;e 1000,m;z 4000";
  const auto causes = [&](const std::string& more) {
    return Causes(Compare(before, before + "," + more));
  };
  EXPECT_THAT(causes("m;z 30"), IsEmpty());
  EXPECT_THAT(causes("m;c;d;e 1000"), ElementsAre("+e."));
  EXPECT_THAT(causes("m;b 500"), ElementsAre("+b."));
  EXPECT_THAT(causes("m;a;x 1000,m;a;y 1000"), ElementsAre("+a"));
  EXPECT_THAT(causes("m;a;x 1000,m;b;x 1000"), ElementsAre("+x."));
  EXPECT_THAT(causes("m;a;new 700"), ElementsAre("+new."));
  EXPECT_THAT(causes("m;z 4000,m;c;d;e 1000"), ElementsAre("+z.", "+e."));
}

TEST(DiffCauses, BlameTheCallerOfASharedFunctionThatOthersUseAsBefore) {
  const Diff diff = Compare("m;a;spin 1000,m;b;spin 9000", "m;a;spin 2000,m;b;spin 9000");
  EXPECT_THAT(Causes(diff), ElementsAre("+a"));
  EXPECT_THAT(diff.changes[0].stack, ElementsAre("m", "a"));
}

TEST(DiffCauses, AddUpAFunctionOverAllItsCallersAndCountRecursionOnce) {
  std::string before = "m;rest 5000";
  std::string after = before;
  for (int i = 0; i < 50; ++i) {
    before += fmt::format(",m;c{0} 50,m;c{0};walk;walk 4", i);
    after += fmt::format(",m;c{0} 50,m;c{0};walk;walk 8", i);
  }
  const Diff diff = Compare(before, after);
  ASSERT_THAT(Causes(diff), ElementsAre("+walk."));
  EXPECT_EQ(diff.changes[0].amounts.after, 400);
}

TEST(DiffCauses, PreferTheProgramsFunctionToTheSystemCallItMakes) {
  const std::string stack = "main@/a;save@/a;fsync@/lib/libc.so.6;io_schedule@[kernel]";
  const Diff diff = CompareProfiles(Sampled({{stack, 200}, {"main@/a", 900}}),
                                    Sampled({{stack, 600}, {"main@/a", 900}}), {})
                        .value();
  EXPECT_THAT(Causes(diff), ElementsAre("+save"));
}

TEST(DiffCauses, DoNotBlameTheThreadThatHappensToEndLast) {
  const auto run = [](const std::string& last_wait, int64_t samples) {
    return Sampled(
        {{"main;work", 900}, {last_wait + ";do_exit@[kernel];exit_mmap@[kernel]", samples}});
  };
  const auto causes = [](const Profile& before, const Profile& after) {
    return Causes(CompareProfiles(before, after, {}).value());
  };
  EXPECT_THAT(causes(run("collect;wait", 100), run("sweep;park", 100)), IsEmpty());
  EXPECT_THAT(causes(run("collect;wait", 100), run("sweep;park", 400)), ElementsAre("+exit_mmap."));
}

TEST(DiffCauses, AFasterMachineIsNoListOfFasterFunctions) {
  const Diff diff =
      Compare("m;a 40000,m;b 30000,m;c 20000,m;d 10000", "m;a 32000,m;b 24000,m;c 16000,m;d 16000");
  EXPECT_THAT(Causes(diff), ElementsAre("+d."));
  EXPECT_DOUBLE_EQ(diff.common_factor, 0.8);
  EXPECT_THAT(RenderDiffText(diff), HasSubstr("The other functions changed alike, by -20.0%"));
}

TEST(DiffGate, NeedsGrowthBeyondBothTheNoiseAndTheLimit) {
  const auto trips = [](const char* before, const char* after, double fraction) {
    return Compare(before, after, {.fail_above = fraction}).gate->tripped;
  };
  EXPECT_FALSE(trips("a 10,b 90", "a 20,b 90", 0.05));
  EXPECT_TRUE(trips("a 1000,b 9000", "a 2000,b 9000", 0.05));
  EXPECT_FALSE(trips("a 1000,b 9000", "a 2000,b 9000", 0.10));
  EXPECT_FALSE(trips("a 2000,b 9000", "a 1000,b 9000", 0));
  EXPECT_TRUE(trips("m;a 1000,m;b 9000", "m;a 2000,m;b 8000", 0.05));
  EXPECT_TRUE(trips("m;old 1000,m 9000", "m;new 1000,m 9000", 0.05));
  EXPECT_TRUE(trips("a 30000,b 30000,c 30000", "a 32400,b 32400,c 32400", 0.05));
}

TEST(DiffNames, LoseWhatChangesBetweenBuildsAndRuns) {
  for (const auto& [written, stable] : std::map<std::string, std::string>{
           {"hash.constprop.0.isra.3", "hash"},
           {"hash.part.0.cold", "hash"},
           {"hash.llvm.1234567", "hash"},
           {"ns::f(int) [clone .isra.0] [clone .cold]", "ns::f(int)"},
           {"core::ptr::drop::h0123456789abcdef", "core::ptr::drop"},
           {"App$$Lambda$14/0x0000000800c01234.run", "App$$Lambda.run"},
           {"App$$Lambda.0x00007f12.apply", "App$$Lambda.apply"},
           {"App$$Lambda$3.1234567.call", "App$$Lambda.call"},
           {"LambdaForm$DMH/0x0000000800c0.invoke", "LambdaForm$DMH.invoke"},
           {"GeneratedMethodAccessor12.invoke", "GeneratedMethodAccessor.invoke"},
           {"java/util/HashMap.get_[j]", "java/util/HashMap.get"},
           {"com.acme.part.Wheel.turn", "com.acme.part.Wheel.turn"}}) {
    EXPECT_EQ(StableName(written), stable);
  }
}

TEST(DiffNames, LineUpTwoBuilds) {
  EXPECT_THAT(Causes(Compare("m;libz.so+0x10;libz.so+0x90 900,m;0x7f10 500,m;A.lambda$f$0 800",
                             "m;libz.so+0x20 900,m;0x7e20 500,m;A.lambda$f$1 800")),
              IsEmpty());
  EXPECT_THAT(Causes(Compare("m;f 900", "m;f 400,m;f.cold 500")), IsEmpty());
  EXPECT_THAT(Causes(Compare("main.hot 900,main.cold 500", "main.hot 900,main.cold 1500")),
              ElementsAre("+main.cold."));
}

TEST(DiffNames, KeepOffsetsOnlyWithinOneBuild) {
  const auto build = [](const char* id, int64_t count) {
    Profile profile = Sampled({{"z.so+0x10@/z.so", count}, {"z.so+0x90@/z.so", 500}, {"f", 900}});
    profile.mappings[0].build_id = static_cast<Profile::StringId>(profile.strings.size());
    profile.strings.emplace_back(id);
    return profile;
  };
  EXPECT_THAT(Causes(*CompareProfiles(build("aa", 500), build("aa", 1500), {})),
              ElementsAre("+z.so+0x10."));
  EXPECT_THAT(Causes(*CompareProfiles(build("aa", 500), build("bb", 1500), {})),
              ElementsAre("+[z.so]."));
}

TEST(DiffNames, AFunctionThatOneBuildInlinesIsNoChange) {
  const Diff diff = Compare("m;work 1000,m;work;log 300",
                            "m;work 400,m;work;step 600,m;work;log 300", {.fail_above = 0.05});
  EXPECT_THAT(Causes(diff), IsEmpty());
  EXPECT_FALSE(diff.gate->tripped);
  EXPECT_THAT(diff.notes, ElementsAre(HasSubstr("step seems inlined")));
}

// A loop in which `merge` has inlined `find` and `insert`. Its caller has inlined `hash`.
Profile JavaLoop(int64_t find, int64_t insert, int64_t hash, std::string tier = "inlined") {
  tier = "@[java:" + tier + "]";
  const std::string merge = "run@[java:compiled];merge" + tier;
  return Sampled({{merge + ";find" + tier, find},
                  {merge + ";insert" + tier, insert},
                  {"run@[java:compiled];hash" + tier, hash}},
                 kPeriod / 10);
}

Diff Gated(const Profile& before, const Profile& after) {
  return CompareProfiles(before, after, {.fail_above = 0.05}).value();
}

TEST(DiffOfJava, TimeThatMovesBetweenInlinedMethodsIsNoChange) {
  for (const char* tier_after : {"inlined", "compiled"}) {
    const Diff diff = Gated(JavaLoop(300, 1500, 200), JavaLoop(1400, 450, 200, tier_after));

    EXPECT_THAT(Causes(diff), IsEmpty());
    EXPECT_FALSE(diff.gate->tripped);
    EXPECT_THAT(diff.notes, ElementsAre(testing::StartsWith("merge has inlined methods")));
    EXPECT_EQ(RenderDiffFolded(diff), "run;hash 200000 200000\nrun;merge 1800000 1850000\n");
  }
  EXPECT_THAT(
      Causes(Compare("run_[j];a_[i] 300,run_[j];b_[i] 900", "run_[1];a_[j] 900,run_[1];b_[i] 300")),
      IsEmpty());
}

TEST(DiffOfJava, ASlowerMethodIsNamedWhateverMovesBesideIt) {
  const auto causes = [](int64_t find, int64_t insert, int64_t hash) {
    return Causes(Gated(JavaLoop(300, 1500, 200), JavaLoop(find, insert, hash)));
  };
  EXPECT_THAT(causes(300, 1500, 400), ElementsAre("+hash."));
  EXPECT_THAT(causes(1400, 400, 400), ElementsAre("+hash."));
  EXPECT_THAT(causes(270, 1350, 360), ElementsAre("+hash."));  // On a faster machine.
  EXPECT_THAT(causes(1800, 1200, 200), ElementsAre("+find."));
}

TEST(DiffOfJava, MethodsThatAreNeverInlinedKeepTheirOwnTime) {
  const Diff diff =
      Gated(JavaLoop(300, 1500, 200, "compiled"), JavaLoop(1400, 400, 200, "compiled"));
  EXPECT_THAT(Causes(diff), ElementsAre("+find.", "-insert."));
  EXPECT_TRUE(diff.gate->tripped);
}

TEST(DiffGate, CountsPageFaultsAndCompilationOnlyInTheTotal) {
  for (const std::string unsteady :
       {"main;asm_exc_page_fault;clear_page", "CompileBroker::compiler_thread_loop;optimise"}) {
    const auto run = [&](int64_t samples) {
      return Sampled({{"main;work", 2000}, {unsteady, samples}}, kPeriod / 10);
    };
    EXPECT_FALSE(Gated(run(40), run(240)).gate->tripped);
    EXPECT_THAT(Gated(run(40), run(240)).notes, ElementsAre(HasSubstr("only in the total")));
    EXPECT_TRUE(Gated(run(40), run(1500)).gate->tripped);
    EXPECT_TRUE(
        CompareProfiles(run(40), run(240), {.drift = 0, .fail_above = 0.05})->gate->tripped);
  }
}

TEST(DiffUnits, PerSecondDividesEachSideByItsLength) {
  Profile before = Sampled({{"m;a", 1000}, {"m;b", 1000}});
  Profile after = Sampled({{"m;a", 3000}, {"m;b", 6000}});
  EXPECT_THAT(Message(CompareProfiles(before, after, {.per_second = true}).status()),
              HasSubstr("BEFORE does not say how long"));
  before.duration_ns = 20'000'000'000;
  after.duration_ns = 60'000'000'000;

  const Diff diff = CompareProfiles(before, after, {.per_second = true}).value();

  EXPECT_THAT(Causes(diff), ElementsAre("+b."));
  EXPECT_EQ(RenderDiffFolded(diff), "m;a 500000 500000\nm;b 500000 1000000\n");
}

TEST(DiffUnits, AreConvertedOrRefused) {
  const Profile milliseconds = MakeProfile({{"a", {2000}}}, {{"time", "milliseconds"}});
  EXPECT_EQ(CompareProfiles(Sampled({{"a", 200}}), milliseconds, {})->total.change(), 0);
  EXPECT_THAT(Message(CompareProfiles(Sampled({{"a", 200}}), Counts("a 200"), {}).status()),
              HasSubstr("--type"));
}

TEST(DiffUnits, AHeapProfilesWeightsFollowFromItsPeriod) {
  Profile heap = MakeProfile({{"a", {65536, 4 << 20}}},
                             {{"alloc_objects", "count"}, {"alloc_space", "bytes"}});
  heap.period_type = {"space", "bytes"};
  heap.period = 512 << 10;
  EXPECT_EQ(SampleWeight(heap, 0), 8192);
  EXPECT_EQ(SampleWeight(heap, 1), 512 << 10);
}

TEST(DiffOutput, KeepsMarkupAndEscapesAsText) {
  const std::string name = "</script>\x1b[2J\u202e";
  const Diff diff = Compare("m 900", "m 900,m;" + name + " 500", {.fail_above = 0.05});

  const std::string text = RenderDiffText(diff);
  EXPECT_THAT(text, HasSubstr(R"(</script>\x1b[2J\u202e)"));
  EXPECT_THAT(text + RenderDiffFolded(diff), Not(HasSubstr("\x1b")));
  EXPECT_THAT(RenderDiffJson(diff), Not(HasSubstr("<")));
  const auto json = nlohmann::json::parse(RenderDiffJson(diff));
  EXPECT_EQ(json["changes"][0]["function"], name);
  EXPECT_EQ(json["changes"][0]["change"], 500);
  EXPECT_EQ(json["gate"]["tripped"], true);
}

TEST(DiffOutput, NamesACallerThatRecursOnce) {
  const Diff diff{
      .changes = {{.function = "lex",
                   .amounts = {1, 2},
                   .stack = {"start", "main", "list", "item", "list", "item", "item", "lex"}}}};

  EXPECT_THAT(RenderDiffText(diff), HasSubstr("from item < list < main\n"));
}

TEST(DiffOutput, KeepsTheNamesInNotesAsText) {
  const Diff diff = Compare("m;work 1000", "m;work 400,m;work;a\u202eb 600");
  EXPECT_THAT(RenderDiffText(diff), HasSubstr(R"(Note: a\u202eb seems inlined)"));
}

TEST(DiffOutput, IsValidForAnyTwoProfilesAndEmptyForOne) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    const Profile profile = RandomProfile(seed);
    const Profile other = seed % 8 == 0 ? MakeProfile({}) : RandomProfile(seed + 100);
    EXPECT_THAT(Causes(*CompareProfiles(profile, profile, {})), IsEmpty());
    const Diff diff = CompareProfiles(other, profile, {.fail_above = 0}).value();
    EXPECT_TRUE(nlohmann::json::accept(RenderDiffJson(diff))) << seed;
    EXPECT_THAT(RenderDiffText(diff), Not(HasSubstr("\x1b")));
  }
}

TEST(DiffPerSecond, KeepsCountsBelowOneInTheirOwnStacks) {
  Profile profile = MakeProfile({{"main;a", {3}}, {"main;b", {2}}}, {{"samples", "count"}});
  profile.duration_ns = 10'000'000'000;

  EXPECT_EQ(RenderDiffFolded(CompareProfiles(profile, profile, {.per_second = true}).value()),
            "main;a 0.300 0.300\nmain;b 0.200 0.200\n");
}

}  // namespace
}  // namespace everflame
