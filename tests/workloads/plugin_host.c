// plugin_host LIBRARY SECONDS loads a library, says so, and spins in it.
#include <dlfcn.h>

#include "tests/workloads/workload.h"

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  void* library = dlopen(argv[1], RTLD_NOW);
  REQUIRE(library != NULL);
  void (*run_plugin)(void) = (void (*)(void))dlsym(library, "run_plugin");
  report("ready", 1);
  while (cpu_seconds() < atof(argv[2])) run_plugin();
  return 0;
}
