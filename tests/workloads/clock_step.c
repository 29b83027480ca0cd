// For LD_PRELOAD: moves one program's wall clock by as many seconds as the file "clock-step" says.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* time) {
  const int result = (int)syscall(SYS_clock_gettime, clock, time);
  const int file = clock == CLOCK_REALTIME ? open("clock-step", O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) return result;
  char text[32] = "";
  if (read(file, text, sizeof(text) - 1) > 0) time->tv_sec += strtol(text, NULL, 10);
  close(file);
  return result;
}
