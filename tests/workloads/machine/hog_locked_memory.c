// Uses up its user's allowance for perf buffers, as another profiler might, and stays. It needs
// 'ulimit -l 0', and no CAP_IPC_LOCK.
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/workloads/workload.h"

static int map_buffer(size_t data_pages) {
  struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                       .size = sizeof(attributes),
                                       .config = PERF_COUNT_SW_DUMMY,
                                       .exclude_kernel = 1};
  const int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
  REQUIRE(event >= 0);
  const void* pages = mmap(NULL, (1 + data_pages) * getpagesize(), PROT_READ, MAP_SHARED, event, 0);
  close(event);
  return pages != MAP_FAILED;
}

int main(void) {
  size_t bytes = 0;
  for (size_t pages = 64; pages > 0; pages /= 2) {
    while (map_buffer(pages)) {
      bytes += (1 + pages) * getpagesize();
      REQUIRE(bytes < 1 << 30);
    }
  }
  report("hogged", (double)bytes);
  pause();
  return 0;
}
