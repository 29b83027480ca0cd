// The children that a process has before it is profiled.
#include <gmock/gmock.h>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class ExistingChildren : public ScratchTest {};

TEST_F(ExistingChildren, AreNamedWhenLeftOutAndCanBeIncluded) {
  const Job parent("(twin_a 60 & " + UntilItRuns("twin_a") + "echo worker $!; wait) & wait");
  const std::string worker = parent.Await("worker (\\d+)\n");
  const std::string target = "-d 500ms -p " + std::to_string(parent.pid());

  const Recording without = Record(target);

  const auto names_it = testing::ContainsRegex(worker + R"( \(twin_a\); add --children)");
  EXPECT_THAT(without.err, names_it);
  EXPECT_THAT(Output("everflame report --json recorded.pb.gz | jq .trust.blind_spots"), names_it);
  EXPECT_EQ(without.samples.Under("spin_a").cpu(), 0);

  const Recording with = Record(target + " --children");

  EXPECT_GT(with.samples.Under("spin_a").cpu(), 0);
  EXPECT_THAT(with.err, testing::Not(testing::HasSubstr("leaves out")));
}

TEST_F(ExistingChildren, DoNotIncludeEverflameItself) {
  const Recording run =
      RecordWith("timeout 60 everflame record -o recorded.pb.gz -p $$ -- sleep 0.1; exit");

  EXPECT_THAT(run.err, testing::Not(testing::HasSubstr("leaves out")));
}

}  // namespace
}  // namespace everflame::test
