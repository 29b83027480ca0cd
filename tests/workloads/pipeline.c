// A fixed amount of work in four stages: `pipeline ROUNDS [FACTOR]`. The last stage is about a
// tenth of it, and FACTOR multiplies that stage's work.
#include "tests/workloads/workload.h"

enum { kStepsPerTenth = 100000 };

// Each step needs the one before, so that all stages cost the same for each step.
INLINED void churn(long steps) {
  static unsigned long state = 1;
  unsigned long value = state;
  while (steps-- > 0) {
    value = value * 6364136223846793005UL + (value >> 29);
    __asm__ volatile("" : "+r"(value));
  }
  state = value;
}

FRAME void parse(void) { churn(4L * kStepsPerTenth); }
FRAME void render(void) { churn(3L * kStepsPerTenth); }
FRAME void compress(void) { churn(2L * kStepsPerTenth); }
FRAME void checksum(long factor) { churn(factor * kStepsPerTenth); }

FRAME void respond(long factor) {
  render();
  compress();
  checksum(factor);
}

int main(int argc, char** argv) {
  REQUIRE(argc > 1);
  const long factor = argc > 2 ? atol(argv[2]) : 1;
  for (long round = atol(argv[1]); round > 0; --round) {
    parse();
    respond(factor);
  }
  report("cpu", cpu_seconds());
  return 0;
}
