// `hungry NAME COUNT [spread|napper]` runs threads called NAME, which spin until its input ends. It
// prints a line once they do. `spread` gives each a CPU of its own, and `napper` also adds a thread
// of that name, which wakes every few milliseconds.
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "tests/workloads/workload.h"

static pthread_barrier_t started;
static bool is_spread;
static atomic_int next_cpu;

FRAME void* devour(void* name) {
  name_this_thread(name);
  if (is_spread) {
    const int cpu = next_cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0);
  }
  pthread_barrier_wait(&started);
  for (;;) count_down(100000);
  return NULL;
}

FRAME void* doze(void* unused) {
  name_this_thread("napper");
  for (;;) nap(0.002);
  return unused;
}

int main(int argc, char** argv) {
  REQUIRE(argc >= 3);
  const int count = atoi(argv[2]);
  const char* variant = argc > 3 ? argv[3] : "";
  is_spread = argc > 3;
  pthread_barrier_init(&started, NULL, count + 1);
  if (strcmp(variant, "napper") == 0) start_worker(doze, NULL);
  for (int i = 0; i < count; ++i) start_worker(devour, argv[1]);
  pthread_barrier_wait(&started);
  report("started", 1);
  while (getchar() != EOF) continue;
  return 0;
}
