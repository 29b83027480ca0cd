// recursion DEPTH MILLIONS does a fixed amount of work below DEPTH frames of `descend`.
#include "tests/workloads/workload.h"

// A chain of dependent multiplications takes the same time wherever the loop is placed.
FRAME void at_the_bottom(long steps) {
  for (unsigned long value = 1; steps > 0; --steps) {
    value *= 0x9e3779b97f4a7c15;
    __asm__ volatile("" : "+r"(value));
  }
}

FRAME void descend(long depth, long steps) {
  if (depth > 1) {
    descend(depth - 1, steps);
  } else {
    at_the_bottom(steps);
  }
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  const double start = cpu_seconds();
  descend(atol(argv[1]), atol(argv[2]) * 1000000);
  report("at_the_bottom", cpu_seconds() - start);
  return 0;
}
