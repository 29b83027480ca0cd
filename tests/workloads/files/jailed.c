// jailed DIRECTORY SECONDS: calls chroot as a daemon does, and works.
#include "tests/workloads/workload.h"

FRAME static void work_in_jail(double seconds) { report("work_in_jail", spin(seconds)); }

int main(int argc, char** argv) {
  REQUIRE(argc == 3 && chroot(argv[1]) == 0 && chdir("/") == 0);
  report("ready", 1);
  work_in_jail(atof(argv[2]));
  return 0;
}
