// crowd PROCESSES THREADS PATH_BITS: processes whose threads all sleep for good. With PATH_BITS
// above 0, each first thread instead spins now and then, on any of 2^PATH_BITS call paths.
#include "tests/workloads/workload.h"

enum { kThreadStackBytes = 64 << 10 };
static int path_bits;

FRAME void* sleep_for_good(void* unused) {
  pause();
  return unused;
}

void go_left(long path, int level);
void go_right(long path, int level);

INLINED void take_turn(long path, int level) {
  if (level < path_bits) {
    (path >> level & 1 ? go_right : go_left)(path, level + 1);
  } else {
    spin(0.001);
    nap(0.1);
  }
}

FRAME void go_left(long path, int level) { take_turn(path, level); }
FRAME void go_right(long path, int level) { take_turn(path, level); }

static void start_sleepers(long count) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kThreadStackBytes);
  for (long i = 0; i < count; ++i) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, &attributes, sleep_for_good, NULL) == 0);
    char name[16];
    snprintf(name, sizeof(name), "sleeper-%d", (int)i % 100000);
    pthread_setname_np(thread, name);
  }
}

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  long processes = strtol(argv[1], NULL, 10);
  path_bits = (int)strtol(argv[3], NULL, 10);
  while (processes > 1 && fork() != 0) --processes;
  start_sleepers(strtol(argv[2], NULL, 10) - 1);
  if (processes == 1) report("ready", 1);
  srandom(getpid());
  while (path_bits > 0) take_turn(random(), 0);
  sleep_for_good(NULL);
}
