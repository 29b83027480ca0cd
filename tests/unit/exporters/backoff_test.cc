#include "userspace/net/backoff.h"

#include <gmock/gmock.h>

namespace everflame {
namespace {

TEST(Backoff, DoublesUpToItsLimitAndStartsOverAfterAReset) {
  Backoff backoff(100, 500);
  for (int round = 0; round < 2; ++round, backoff.Reset()) {
    for (const int64_t ns : {100, 200, 400, 500, 500}) {
      EXPECT_THAT(backoff.NextPauseNs(), testing::AllOf(testing::Ge(ns / 2), testing::Lt(ns)));
    }
  }
}

}  // namespace
}  // namespace everflame
