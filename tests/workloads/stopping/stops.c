// Stops a child that spins and a child that sleeps, for a second:
//
//   stops signal | stops ptrace | stops CGROUP FILE FROZEN THAWED
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "tests/workloads/workload.h"

enum { CHILDREN = 2 };

FRAME static void spinner(void) { spin(100); }
FRAME static void sleeper(void) { nap(100); }

static pid_t start_child(const char* name, void (*function)(void)) {
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child != 0) return child;
  name_this_thread(name);
  function();
  _exit(0);
}

static void write_to(const char* cgroup, const char* file, const char* text) {
  char path[4096];
  snprintf(path, sizeof(path), "%s/%s", cgroup, file);
  FILE* out = fopen(path, "we");
  REQUIRE(out != NULL && fputs(text, out) >= 0 && fclose(out) == 0);
}

static void stop(char** how, pid_t child) {
  if (strcmp(how[0], "signal") == 0) {
    REQUIRE(kill(child, SIGSTOP) == 0);
  } else if (strcmp(how[0], "ptrace") == 0) {
    REQUIRE(ptrace(PTRACE_SEIZE, child, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, child, 0, 0) == 0);
  } else {
    char number[16];
    snprintf(number, sizeof(number), "%d", child);
    write_to(how[0], "cgroup.procs", number);
    write_to(how[0], how[1], how[2]);
  }
}

static void resume(char** how, pid_t child) {
  if (strcmp(how[0], "signal") == 0) {
    REQUIRE(kill(child, SIGCONT) == 0);
  } else if (strcmp(how[0], "ptrace") == 0) {
    REQUIRE(ptrace(PTRACE_DETACH, child, 0, 0) == 0);
  } else {
    write_to(how[0], how[1], how[3]);
  }
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2 || argc == 5);
  const pid_t children[CHILDREN] = {start_child("spinner", spinner),
                                    start_child("sleeper", sleeper)};
  nap(0.3);
  for (int i = 0; i < CHILDREN; ++i) stop(argv + 1, children[i]);
  const double start = wall_seconds();
  nap(1);
  report("stopped", wall_seconds() - start);
  for (int i = 0; i < CHILDREN; ++i) resume(argv + 1, children[i]);
  nap(0.2);
  for (int i = 0; i < CHILDREN; ++i) {
    kill(children[i], SIGKILL);
    waitpid(children[i], NULL, 0);
  }
}
