// What the C workloads share. A workload prints its ground truth as lines of "NAME NUMBER".
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// A function that is a frame of its own. The build turns tail calls off.
#define FRAME __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

#define REQUIRE(condition) \
  do {                     \
    if (!(condition)) {    \
      perror(#condition);  \
      _exit(1);            \
    }                      \
  } while (0)

INLINED double read_clock(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

INLINED double wall_seconds(void) { return read_clock(CLOCK_MONOTONIC); }
INLINED double cpu_seconds(void) { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

// Grows by the time that this thread spends off the CPU.
INLINED double offcpu_seconds(void) { return wall_seconds() - cpu_seconds(); }

INLINED void report(const char* name, double value) { dprintf(1, "%s %.6f\n", name, value); }

INLINED void count_down(long count) {
  while (count-- > 0) __asm__ volatile("");
}

// Uses the given CPU time in the calling function, and returns how much it really was.
INLINED double spin(double seconds) {
  const double start = cpu_seconds();
  while (cpu_seconds() - start < seconds) count_down(500000);
  return cpu_seconds() - start;
}

INLINED void nap(double seconds) {
  const long ns = (long)(seconds * 1e9);
  nanosleep(&(struct timespec){.tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000}, NULL);
}

INLINED pthread_t start_worker(void* (*function)(void*), void* argument) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
  return thread;
}

INLINED void name_this_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

struct scenario {
  const char* name;
  void (*run)(void);
};

// Runs the scenario that the only argument names. The list ends with an empty entry.
INLINED int run_scenario(int argc, char** argv, const struct scenario* scenarios) {
  for (; argc == 2 && scenarios->name != NULL; ++scenarios) {
    if (strcmp(scenarios->name, argv[1]) != 0) continue;
    scenarios->run();
    return 0;
  }
  fprintf(stderr, "usage: %s SCENARIO\n", argv[0]);
  return 2;
}
