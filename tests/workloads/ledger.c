// ledger spends known amounts of time on a CPU, asleep, on a lock and on a pipe. Each wait is one
// long one, so that a busy machine adds next to nothing to it.
#include "tests/workloads/workload.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];

FRAME void spend_cpu(void) { spin(3); }

FRAME void* wait_on_lock(void* unused) {
  const double start = offcpu_seconds();
  pthread_mutex_lock(&mutex);
  report("lock", offcpu_seconds() - start);
  return unused;
}

FRAME void* wait_on_pipe(void* unused) {
  const double start = offcpu_seconds();
  char byte;
  REQUIRE(read(ends[0], &byte, 1) == 1);
  report("pipe", offcpu_seconds() - start);
  return unused;
}

FRAME void wait_asleep(double seconds) {
  const double start = offcpu_seconds();
  nap(seconds);
  report("sleep", offcpu_seconds() - start);
}

int main(void) {
  REQUIRE(pipe(ends) == 0);
  pthread_mutex_lock(&mutex);
  const pthread_t locker = start_worker(wait_on_lock, NULL);
  const pthread_t reader = start_worker(wait_on_pipe, NULL);
  wait_asleep(8);
  pthread_mutex_unlock(&mutex);
  spend_cpu();
  REQUIRE(write(ends[1], "x", 1) == 1);
  pthread_join(locker, NULL);
  pthread_join(reader, NULL);
  report("cpu", read_clock(CLOCK_PROCESS_CPUTIME_ID));
  return 0;
}
