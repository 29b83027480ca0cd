// `--lines` in each command, on a program that knows its own lines.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class SourceLines : public ScratchTest {};

std::string Frame(const Outcome& run, const std::string& line) {
  return fmt::format("count_twice (two_lines.c:{})", run.Truth(line));
}

TEST_F(SourceLines, AreToldApartByEachCommand) {
  const Outcome run = Shell(
      "everflame record -o a.pb.gz -- two_lines 3000 500 && "
      "everflame record -o b.pb.gz -- two_lines 3000 3000 >/dev/null");
  ASSERT_EQ(run.status, 0) << run.err;
  const std::string first = Frame(run, "first_line");
  const std::string second = Frame(run, "second_line");

  const std::string folded = Output("everflame convert a.pb.gz --lines -o - -o a.html");
  EXPECT_THAT(folded, HasSubstr(";" + first + " "));
  EXPECT_THAT(folded, HasSubstr(";" + second + " "));
  EXPECT_THAT(Output("everflame convert a.pb.gz -o -"), Not(HasSubstr("two_lines.c")));
  EXPECT_THAT(Output("everflame top a.pb.gz --lines --rows 1"), HasSubstr(first));
  EXPECT_EQ(Output("everflame report a.pb.gz --lines --json | jq -j '.hotspots[0].rows[0].name'"),
            first);
  EXPECT_THAT(Output("everflame diff a.pb.gz b.pb.gz --lines --json | jq -r '.changes[].function'"),
              HasSubstr(second));
}

TEST_F(SourceLines, AreToldApartLive) {
  const std::string table = Output("everflame top --once --lines --rows 1 -- two_lines 1 1000");

  EXPECT_THAT(table, HasSubstr("count_twice (two_lines.c:7)"));
}

}  // namespace
}  // namespace everflame::test
