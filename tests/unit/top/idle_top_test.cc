#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/idle.h"
#include "userspace/render/top_screen.h"
#include "userspace/render/top_text.h"

namespace everflame {
namespace {

TEST(TopScreen, HidesWhatIsIdleAndNotAPipeThatIsFull) {
  Profile profile = MakeProfile({{"tick", {0, 9}, {{"state", "sleep"}}},
                                 {"log", {0, 1}, {{"state", "pipe"}, {"syscall", "write"}}}});
  MarkIdle(profile);
  TopScreen screen("file", "offcpu", {});
  screen.SetProfile(std::make_shared<const Profile>(std::move(profile)));
  const auto first_row = [&] { return screen.Draw(80, 10).at(3).text; };

  EXPECT_THAT(first_row(), testing::HasSubstr("tick"));
  screen.Press("i");
  EXPECT_THAT(first_row(), testing::ContainsRegex("100.0%.*log"));
}

TEST(TopTable, GivesTheLoadOverTheTimeThatANodeRecorded) {
  Profile profile = MakeProfile({{"main", {2'000'000'000, 0}, {{"thread", "a"}, {"node", "n"}}}});
  profile.duration_ns = 10'000'000'000;
  profile.recorded_ns[{"n", ""}] = 5'000'000'000;
  const TopQuery query{.subject = TopQuery::Subject::kThreads};
  const TopTable table = BuildTopTable(profile, 0, query);

  EXPECT_THAT(TopText(profile, 0, query, table).Plain(1), testing::HasSubstr(" 40.0% "));
}

}  // namespace
}  // namespace everflame
