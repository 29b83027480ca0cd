// A row of a diff names code that the reader can change.
#include "tests/unit/profile/test_profiles.h"
#include "userspace/analysis/diff/diff.h"

namespace everflame {
namespace {

using SampleCounts = std::map<std::string, int64_t>;

Diff GatedCounts(const SampleCounts& before, const SampleCounts& after) {
  const auto profile = [](const SampleCounts& counts) {
    std::vector<TestSample> samples;
    samples.reserve(counts.size());
    for (const auto& [stack, count] : counts)
      samples.push_back({stack, {count * 1'000'000, count}});
    return MakeProfile(samples, {{"cpu", "nanoseconds"}, {"samples", "count"}});
  };
  return CompareProfiles(profile(before), profile(after), {.fail_above = 0.05}).value();
}

std::string RowNames(const Diff& diff) {
  std::string rows;
  for (const Diff::Change& change : diff.changes) rows += change.function + " ";
  return rows;
}

TEST(DiffRows, NameTheFunctionThatCallsALibraryMore) {
  // The second is so large that only its new calls stand out. The third has debug information.
  for (const auto& [own, copy, destroy] :
       {std::tuple(100, "", ""), {3000, "", ""}, {100, "Row::Row;", "Row::~Row;"}}) {
    const SampleCounts before = {{"main;sum", own}, {"main;sort", 3000}};
    SampleCounts after = before;
    after[fmt::format("main;sum;{}std::string::_M_construct;malloc@libc.so.6", copy)] = 400;
    after[fmt::format("main;sum;{}free@libc.so.6", destroy)] = 200;

    const Diff diff = GatedCounts(before, after);
    ASSERT_EQ(RowNames(diff), "sum ") << own << copy;
    EXPECT_DOUBLE_EQ(diff.changes[0].amounts.change(), 600e6);
    EXPECT_THAT(diff.changes[0].stack, testing::ElementsAre("main", "sum"));
    EXPECT_EQ(diff.gate->function, "sum");
  }
}

TEST(DiffRows, NameALibraryThatGotSlowerForAllItsCallers) {
  SampleCounts before;
  SampleCounts after;
  for (int i = 0; i < 20; ++i) {
    const std::string caller = fmt::format("main;f{}", i);
    before[caller] = after[caller] = 200;
    before[caller + ";memcpy@libc.so.6"] = 10;
    after[caller + ";memcpy@libc.so.6"] = 40;
  }

  EXPECT_EQ(GatedCounts(before, after).gate->function, "memcpy");
}

TEST(DiffRows, LeaveOutTimeThatMovedBetweenTheCallsOfOneFunction) {
  const Diff diff = GatedCounts({{"main;save;memcpy@libc.so.6", 500}, {"main;sort", 2000}},
                                {{"main;save;memmove@libc.so.6", 500}, {"main;sort", 2000}});

  EXPECT_EQ(RowNames(diff), "");
  EXPECT_FALSE(diff.gate->tripped);
}

TEST(DiffRows, TellTheProgramsFunctionFromTheKernelsOfThatName) {
  const std::string wait = "main;nap;schedule@[kernel]";
  const Diff diff = GatedCounts({{wait, 900}, {"main;schedule@/shop", 300}, {"main;sort", 2000}},
                                {{wait, 900}, {"main;schedule@/shop", 900}, {"main;sort", 2000}});

  ASSERT_EQ(RowNames(diff), "schedule ");
  EXPECT_DOUBLE_EQ(diff.changes[0].amounts.before, 300e6);
}

TEST(DiffOfJava, AllowsForAJvmThatIsWarmingUpAndStillFindsADoubledMethod) {
  const auto run = [](int64_t work, int64_t checksum) {
    return SampleCounts{{"CompileBroker::compiler_thread_loop", 150},
                        {"main;work@[java:compiled]", work},
                        {"main;checksum@[java:compiled]", checksum}};
  };

  EXPECT_FALSE(GatedCounts(run(1200, 120), run(1700, 170)).gate->tripped);
  EXPECT_EQ(GatedCounts(run(1200, 120), run(1200, 240)).gate->function, "checksum");

  SampleCounts before = run(1200, 120);
  SampleCounts after = before;
  const std::string merge = "main;work@[java:compiled];java.util.TreeMap.merge@[java:inlined]";
  before[merge] = 50;
  after[merge] = 250;
  after["main;work@[java:compiled];asm_exc_page_fault@[kernel]"] = 400;
  const Diff chance = GatedCounts(before, after);
  EXPECT_EQ(RowNames(chance), "");
  EXPECT_FALSE(chance.gate->tripped);
  EXPECT_THAT(chance.notes, testing::ElementsAre(testing::HasSubstr("only in the total")));
}

}  // namespace
}  // namespace everflame
