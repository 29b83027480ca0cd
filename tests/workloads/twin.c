// twin SECONDS [COMMAND...] spins, then becomes the command. It is built twice, so that two
// programs have functions of different names, given by SPIN, at one address.
#include "tests/workloads/workload.h"

FRAME void SPIN(double seconds) { report(__func__, spin(seconds)); }

int main(int argc, char** argv) {
  REQUIRE(argc >= 2);
  SPIN(atof(argv[1]));
  if (argc > 2) REQUIRE(execvp(argv[2], argv + 2) == 0);
  return 0;
}
