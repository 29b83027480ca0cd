// Waits that are hard to weigh: endless ones, very short ones, and very many different ones.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "tests/workloads/workload.h"

static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_hold_one;

FRAME void* lock_both(void* first) {
  pthread_mutex_lock(first);
  pthread_barrier_wait(&both_hold_one);
  pthread_mutex_lock(first == &mutexes[0] ? &mutexes[1] : &mutexes[0]);
  return NULL;
}

static void start_deadlock(void) {
  pthread_barrier_init(&both_hold_one, NULL, 3);
  start_worker(lock_both, &mutexes[0]);
  start_worker(lock_both, &mutexes[1]);
  pthread_barrier_wait(&both_hold_one);
}

static void endless_deadlock(void) {
  start_deadlock();
  nap(0.1);
  report("ready", 1);
  pause();
}

static void brief_deadlock(void) {
  start_deadlock();
  const double start = wall_seconds();
  nap(1.5);
  report("deadlocked", wall_seconds() - start);
}

INLINED void nap_repeatedly(const char* name, int count, double seconds) {
  const double start = offcpu_seconds();
  for (int i = 0; i < count; ++i) nap(seconds);
  report(name, offcpu_seconds() - start);
}

FRAME void short_naps(void) { nap_repeatedly(__func__, 1500, 100e-6); }
FRAME void long_naps(void) { nap_repeatedly(__func__, 1, 0.12); }

static void naps(void) {
  for (int round = 0; round < 6; ++round) {
    short_naps();
    long_naps();
  }
}

enum { kPathBits = 15, kPathWaitNs = 50000 };
static int timer;

FRAME void end_in_read(void) {
  unsigned long expirations;
  timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = kPathWaitNs}, NULL);
  REQUIRE(read(timer, &expirations, sizeof(expirations)) > 0);
}

FRAME void end_in_futex(void) {
  int word = 0;
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){.tv_nsec = kPathWaitNs});
}

void go_left(unsigned path, int level);
void go_right(unsigned path, int level);

// The bits of `path` choose the frames. An odd number of right turns ends in `read`.
INLINED void take_turn(unsigned path, int level) {
  if (level == kPathBits) {
    (__builtin_parity(path) ? end_in_read : end_in_futex)();
  } else {
    (path >> level & 1 ? go_right : go_left)(path, level + 1);
  }
}

FRAME void go_left(unsigned path, int level) { take_turn(path, level); }
FRAME void go_right(unsigned path, int level) { take_turn(path, level); }

FRAME void many_paths(void) {
  timer = timerfd_create(CLOCK_MONOTONIC, 0);
  const double start = offcpu_seconds();
  for (unsigned path = 0; path < 1U << kPathBits; ++path) take_turn(path, 0);
  report(__func__, offcpu_seconds() - start);
}

FRAME void* sleep_ten_seconds(void* unused) {
  nap_repeatedly(__func__, 1, 10);
  return unused;
}

FRAME void spin_ten_seconds(void) { report(__func__, spin(10)); }

static void spin_and_sleep(void) {
  const pthread_t sleeper = start_worker(sleep_ten_seconds, NULL);
  spin_ten_seconds();
  pthread_join(sleeper, NULL);
}

FRAME void busy_in_read(void) {
  static char buffer[1 << 20];
  FILE* zeros = fopen("/dev/zero", "r");
  REQUIRE(zeros != NULL);
  const double end = cpu_seconds() + 0.7;
  while (cpu_seconds() < end) REQUIRE(read(fileno(zeros), buffer, sizeof(buffer)) > 0);
  fclose(zeros);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"endless-deadlock", endless_deadlock},
      {"brief-deadlock", brief_deadlock},
      {"naps", naps},
      {"many-paths", many_paths},
      {"spin-and-sleep", spin_and_sleep},
      {"busy-in-read", busy_in_read},
      {NULL, NULL},
  };
  return run_scenario(argc, argv, kScenarios);
}
