// `two_lines FIRST SECOND` counts down from so many millions on two lines of one function.
#include "tests/workloads/workload.h"

FRAME void count_twice(long first, long second) {
  while (first-- > 0) __asm__ volatile("");
  report("first_line", __LINE__ - 1);
  while (second-- > 0) __asm__ volatile("");
  report("second_line", __LINE__ - 1);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  count_twice(atol(argv[1]) * 1000000, atol(argv[2]) * 1000000);
  return 0;
}
