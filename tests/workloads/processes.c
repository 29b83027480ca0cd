// Processes and threads that come, go and name themselves in awkward ways.
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/workloads/workload.h"

// A `pid` of 0 lets the kernel choose.
static void run_twin(const char* program, double seconds, pid_t pid) {
  char argument[32];
  snprintf(argument, sizeof(argument), "%f", seconds);
  struct clone_args arguments = {.exit_signal = SIGCHLD};
  if (pid != 0) {
    arguments.set_tid = (unsigned long)&pid;
    arguments.set_tid_size = 1;
  }
  const pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
  REQUIRE(child >= 0);
  if (child == 0) REQUIRE(execlp(program, program, argument, NULL) == 0);
  waitpid(child, NULL, 0);
}

static void short_lived(void) {
  static const double kLifetimes[] = {0.002, 0.002, 0.003, 0.002, 0.005, 0.002, 0.02, 0.002, 0.05};
  for (int i = 0; i < 270; ++i) run_twin(i % 2 ? "twin_a" : "twin_b", kLifetimes[i % 9], 0);
}

static void endless_children(void) {
  report("ready", 1);
  for (;;) run_twin("twin_a", 0.05, 0);
}

FRAME void* first_owner(void* tid) {
  name_this_thread("first_owner");
  *(pid_t*)tid = gettid();
  spin(0.3);
  return NULL;
}

// One number belongs to a thread, then to one process, then to another.
static void reused_id(void) {
  pid_t id = 0;
  pthread_join(start_worker(first_owner, &id), NULL);
  while (syscall(SYS_tgkill, getpid(), id, 0) == 0) nap(0.001);
  nap(0.01);
  report("id", id);
  run_twin("twin_a", 0.3, id);
  run_twin("twin_b", 0.3, id);
}

FRAME void* oddly_named(void* name) {
  name_this_thread(name);
  report(__func__, spin(0.2));
  return NULL;
}

static void odd_names(void) {
  static char* const kNames[] = {"cut-inside-\xe2\x82", "a\"quote\\", "new\nline", "byte-\xff",
                                 "</script>;x 1"};
  for (int i = 0; i < 5; ++i) pthread_join(start_worker(oddly_named, kNames[i]), NULL);
}

// Labels of metrics come from the name of the process.
static void odd_process_name(void) {
  name_this_thread("odd\"\n\xff\\\xe2\x82");
  report("ready", 1);
  for (;;) {
    spin(0.01);
    nap(0.05);
  }
}

FRAME void* one_of_many(void* barrier) {
  pthread_barrier_wait(barrier);
  nap(1);
  return NULL;
}

static void many_threads(void) {
  enum { kThreads = 2000 };
  static pthread_t threads[kThreads];
  static pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, kThreads);
  for (int i = 0; i < kThreads; ++i) threads[i] = start_worker(one_of_many, &barrier);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
}

FRAME void* outlives_main(void* unused) {
  nap(0.05);
  report(__func__, spin(0.5));
  return unused;
}

static void main_leaves_first(void) {
  start_worker(outlives_main, NULL);
  pthread_exit(NULL);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"short-lived", short_lived},
      {"endless-children", endless_children},
      {"reused-id", reused_id},
      {"odd-names", odd_names},
      {"odd-process-name", odd_process_name},
      {"many-threads", many_threads},
      {"main-leaves-first", main_leaves_first},
      {NULL, NULL},
  };
  return run_scenario(argc, argv, kScenarios);
}
