#include "userspace/profile/view/view.h"

#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/codec/folded.h"

namespace everflame {
namespace {

std::string FoldedView(const Profile& profile, const View& view) {
  return EncodeFolded(ApplyView(profile, view).value());
}

Profile RecursiveParser() {
  return MakeProfile({{"main;parse;list;parse;lex", {2000, 0}, {{"thread", "a"}}},
                      {"main;parse_all;lex", {1000, 0}, {{"thread", "a"}}}});
}

TEST(ApplyView, RootsStacksAtAFunctionBelowTheGroups) {
  EXPECT_EQ(FoldedView(RecursiveParser(), {.by = {"thread"}, .callees_of = "parse"}),
            "a;parse;list;parse;lex 2\n");
}

TEST(ApplyView, EndsStacksAtAFunction) {
  EXPECT_EQ(FoldedView(RecursiveParser(), {.callers_of = "parse"}), "main;parse;list;parse 2\n");
}

TEST(ApplyView, CutsStacksBetweenInlinedCalls) {
  ProfileBuilder builder(CpuAndOffCpu());
  Profile::Location location;
  for (const char* name : {"inner", "middle", "outer"}) {
    location.lines.push_back({builder.AddFunction({.name = builder.AddString(name)})});
  }
  const Profile::Stack stack = {builder.AddNamedLocation("leaf"), builder.AddLocation(location),
                                builder.AddNamedLocation("main")};
  builder.AddSample(builder.AddStack(stack), builder.AddLabels({}), std::array<int64_t, 1>{1000});
  const Profile profile = std::move(builder).Build();

  EXPECT_EQ(FoldedView(profile, {.callees_of = "middle"}), "middle;inner;leaf 1\n");
  EXPECT_EQ(FoldedView(profile, {.callers_of = "middle"}), "main;outer;middle 1\n");
}

TEST(ApplyView, KeepsTheStacksOfASiteButNotThoseOfItsCallees) {
  const Profile profile =
      MakeProfile({{"pay@/bin/app;pthread_mutex_lock@/lib/libc.so.6", {2000, 0}},
                   {"pay@/bin/app;log@/bin/app;pthread_mutex_lock@/lib/libc.so.6", {1000, 0}}});

  EXPECT_EQ(FoldedView(profile, {.site = "pay"}), "pay;pthread_mutex_lock 2\n");
}

}  // namespace
}  // namespace everflame
