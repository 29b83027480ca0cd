// chores CYCLE SHARE ROUNDS keeps a CPU busy. In each cycle of that many seconds, by the clock, it
// does twelve chores that each take SHARE of the cycle, and fills the gaps with other work.
#include "tests/workloads/workload.h"

// Returns the CPU time that it used.
#define WORK(name)                                 \
  FRAME double name(double until) {                \
    const double start = cpu_seconds();            \
    while (wall_seconds() < until) count_down(50); \
    __asm__ volatile("# " #name);                  \
    return cpu_seconds() - start;                  \
  }

// clang-format off
#define EACH_CHORE(DO) \
  DO(chore_0) DO(chore_1) DO(chore_2) DO(chore_3) DO(chore_4) DO(chore_5) \
  DO(chore_6) DO(chore_7) DO(chore_8) DO(chore_9) DO(chore_10) DO(chore_11)
// clang-format on
#define LISTED(name) {#name, name, 0},

WORK(between_chores)
EACH_CHORE(WORK)

static struct {
  const char* name;
  double (*run)(double);
  double used;
} chores[] = {EACH_CHORE(LISTED)};
enum { kChores = sizeof(chores) / sizeof(chores[0]) };

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  const double cycle = atof(argv[1]);
  const double length = cycle * atof(argv[2]);
  const double start = wall_seconds();
  for (int turn = 0; turn < kChores * atoi(argv[3]); ++turn) {
    const double due = start + cycle * turn / kChores;
    between_chores(due);
    chores[turn % kChores].used += chores[turn % kChores].run(due + length);
  }
  for (int i = 0; i < kChores; ++i) report(chores[i].name, chores[i].used);
  return 0;
}
