// tenant LIBRARIES CPU_SECONDS SLEEP_SECONDS: works and then sleeps, below a frame in each of the
// first libraries that make-image has put into /layers.
#include <dlfcn.h>

#include "tests/workloads/workload.h"

static int libraries;
static int entered;
static double work_seconds;
static double sleep_seconds;

FRAME static void tenant_works(void) { report("tenant_works", spin(work_seconds)); }
FRAME static void tenant_sleeps(void) { nap(sleep_seconds); }

FRAME static void go_deeper(void) {
  if (entered == libraries) {
    tenant_works();
    tenant_sleeps();
    return;
  }
  char path[32];
  snprintf(path, sizeof(path), "/layers/%02d.so", ++entered);
  void* library = dlopen(path, RTLD_NOW);
  REQUIRE(library != NULL);
  ((void (*)(void (*)(void)))dlsym(library, "enter_layer"))(go_deeper);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  libraries = atoi(argv[1]);
  work_seconds = atof(argv[2]);
  sleep_seconds = atof(argv[3]);
  go_deeper();
  return 0;
}
