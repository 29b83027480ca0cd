// Loads that strain a profiler.
#include <signal.h>
#include <spawn.h>

#include "tests/workloads/workload.h"

enum { kPathFrames = 200, kSpawnsPerSecond = 500 };

FRAME void steady_spin(void) { spin(0.01); }

// A light load whose profile is known: its wall time is the length of the recording.
static void steady(void) {
  report("ready", 1);
  for (;;) {
    steady_spin();
    nap(0.03);
  }
}

void path_left(int frames);
void path_right(int frames);

INLINED void follow_path(int frames) {
  if (frames == 0) {
    count_down(100000);
  } else {
    (random() & 1 ? path_left : path_right)(frames - 1);
  }
}

FRAME void path_left(int frames) { follow_path(frames); }
FRAME void path_right(int frames) { follow_path(frames); }

// Once the file "go" exists, runs on deep stacks that never repeat, until it is removed.
static void paths(void) {
  report("ready", 1);
  while (access("go", F_OK) != 0) nap(0.01);
  const double start = cpu_seconds();
  while (access("go", F_OK) == 0) follow_path(kPathFrames);
  report("cpu", cpu_seconds() - start);
}

// Reports how many processes it has started in each second.
static void spawn(void) {
  signal(SIGCHLD, SIG_IGN);
  report("ready", 1);
  for (;;) {
    const double start = wall_seconds();
    int count = 0;
    for (; count < kSpawnsPerSecond && wall_seconds() < start + 1; ++count) {
      pid_t child = 0;
      REQUIRE(posix_spawn(&child, "/bin/true", NULL, NULL, (char*[]){"true", NULL}, environ) == 0);
      const double early = start + (count + 1.0) / kSpawnsPerSecond - wall_seconds();
      if (early > 0) nap(early);
    }
    report("spawned", count);
  }
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"steady", steady}, {"paths", paths}, {"spawn", spawn}, {NULL, NULL}};
  return run_scenario(argc, argv, kScenarios);
}
