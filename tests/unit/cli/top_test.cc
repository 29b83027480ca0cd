#include "userspace/cli/top.h"

#include <gmock/gmock.h>

namespace everflame {
namespace {

TEST(TopOfAFile, RefusesTheOptionsOfALiveTarget) {
  const auto complaint = [](TopFlags flags) {
    flags.file = "/dev/null";
    return Message(RunTop(flags).status());
  };

  EXPECT_THAT(complaint({.sampling = {.frequency_hz = 999}}), testing::HasSubstr("not sampled"));
  EXPECT_THAT(complaint({.sampling = {.no_jvm_probes = true}}), testing::HasSubstr("not sampled"));
  EXPECT_THAT(complaint({.interval = "5s"}), testing::HasSubstr("not sampled"));
  EXPECT_THAT(complaint({}), testing::HasSubstr("/dev/null"));
}

}  // namespace
}  // namespace everflame
