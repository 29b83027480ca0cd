// The bystander: forks ten times a second, and after each fork rewrites the file "forks" with their
// number.
#include <fcntl.h>
#include <sys/wait.h>

#include "tests/workloads/workload.h"

FRAME void rest(void) { nap(0.1); }

int main(void) {
  const int file = open("forks", O_WRONLY | O_CREAT, 0644);
  REQUIRE(file >= 0);
  for (int forks = 1;; ++forks) {
    if (fork() == 0) _exit(0);
    REQUIRE(wait(NULL) > 0);
    lseek(file, 0, SEEK_SET);
    dprintf(file, "%d\n", forks);
    rest();
  }
}
