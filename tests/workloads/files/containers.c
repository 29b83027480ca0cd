// containers KIND COUNT PAUSE_SECONDS IMAGE PROGRAM [ARGUMENT]... starts the program that often,
// with a pause after each start, and waits for all of them. KIND says where each runs:
//   plain    in this mount namespace
//   mounts   in a new one
//   overlay  in a new one whose root is an overlay of IMAGE, as container runtimes make it
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/workloads/workload.h"

static void enter_overlay(const char* image) {
  char options[4200];
  snprintf(options, sizeof(options), "lowerdir=%s,upperdir=upper,workdir=work", image);
  mkdir("container", 0755);  // The first one makes it, and each has its own mount there.
  REQUIRE(mount("scratch", "container", "tmpfs", 0, NULL) == 0 && chdir("container") == 0);
  REQUIRE(mkdir("upper", 0755) == 0 && mkdir("work", 0755) == 0);
  REQUIRE(mkdir("root", 0755) == 0);
  REQUIRE(mount("overlay", "root", "overlay", 0, options) == 0);
  REQUIRE(chdir("root") == 0 && syscall(SYS_pivot_root, ".", ".") == 0);
  REQUIRE(umount2(".", MNT_DETACH) == 0 && chdir("/") == 0);
}

int main(int argc, char** argv) {
  REQUIRE(argc >= 6);
  int failures = 0;
  int status = 0;
  for (int left = atoi(argv[2]); left > 0; --left) {
    if (fork() == 0) {
      if (strcmp(argv[1], "plain") != 0) {
        REQUIRE(unshare(CLONE_NEWNS) == 0 &&
                mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
      }
      if (strcmp(argv[1], "overlay") == 0) enter_overlay(argv[4]);
      REQUIRE(execv(argv[5], argv + 5) == 0);
    }
    nap(atof(argv[3]));
    while (waitpid(-1, &status, WNOHANG) > 0) failures += status != 0;
  }
  while (wait(&status) > 0) failures += status != 0;
  return failures != 0;
}
