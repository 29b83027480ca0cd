#include "userspace/kernel/cpus/cpu_list.h"

#include <gtest/gtest.h>

namespace everflame {
namespace {

TEST(ParseCpuList, ExpandsRanges) {
  EXPECT_EQ(ParseCpuList("0\n"), std::vector{0});
  EXPECT_EQ(ParseCpuList("0-2,6,8-9\n"), (std::vector{0, 1, 2, 6, 8, 9}));
}

TEST(ParseCpuList, SortsAndTakesEachCpuOnce) {
  EXPECT_EQ(ParseCpuList("7, 1-3,,2,0-1,7,"), (std::vector{0, 1, 2, 3, 7}));
}

TEST(ParseCpuList, RefusesMalformedAndHugeLists) {
  for (const char* text :
       {"3-1", "-1", "a", "0-1-2", "0 1", "1-", "\n", ",", "(null)", "0-4000000000"}) {
    EXPECT_FALSE(ParseCpuList(text)) << text;
  }
}

TEST(FormatCpuList, JoinsNeighbours) { EXPECT_EQ(FormatCpuList({0, 1, 2, 6, 8, 9}), "0-2,6,8-9"); }

}  // namespace
}  // namespace everflame
