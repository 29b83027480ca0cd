// Processes that use too little CPU time for sampling to measure. Each one's time is reported as
// the kernel gives it to its parent.
//
//   light_work chores PROCESSES SECONDS    each works 15 ms once a second
//   light_work repeat TIMES COMMAND...     one after another
//   light_work count LOOPS [COMMAND]...    never reads its CPU clock, which would bring it up to
//   date;
//                                          then becomes the command
#include <sys/resource.h>
#include <sys/wait.h>

#include "tests/workloads/workload.h"

FRAME void chore(void) { spin(0.015); }

static void do_chores(long seconds) {
  const double start = wall_seconds();
  for (long second = 1; second <= seconds; ++second) {
    chore();
    const double early = start + (double)second - wall_seconds();
    if (early > 0) nap(early);
  }
}

static void reap_child(void) {
  int status = 0;
  struct rusage usage;
  const pid_t child = wait4(-1, &status, 0, &usage);
  REQUIRE(child > 0 && status == 0);
  const double seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                         (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
  dprintf(1, "cpu_of_%d %.6f\n", child, seconds);
  report("cpu", seconds);
}

int main(int argc, char** argv) {
  REQUIRE(argc >= 3);
  if (strcmp(argv[1], "count") == 0) {
    count_down(strtol(argv[2], NULL, 10));
    if (argc > 3) REQUIRE(execvp(argv[3], argv + 3) == 0);
    return 0;
  }
  const int repeats = strcmp(argv[1], "repeat") == 0;
  const long count = strtol(argv[2], NULL, 10);
  for (long i = 0; i < count; ++i) {
    if (fork() == 0) {
      if (repeats) REQUIRE(execvp(argv[3], argv + 3) == 0);
      do_chores(strtol(argv[3], NULL, 10));
      _exit(0);
    }
    if (repeats) reap_child();
  }
  for (long i = 0; !repeats && i < count; ++i) reap_child();
  return 0;
}
