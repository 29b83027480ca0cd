// Processes that a hanging mount can trap, and that then could trap a profiler.
//
//   load LIBRARY        loads it, and sleeps
//   watch LIBRARY       also reports each time that a uprobe appears in it or goes
//   stack FILE          has a thread asleep on a stack that maps the file, and is partly unread
//   stuck LIBRARY FILE  maps the library, and waits for a page of the file with its memory map
//   locked
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "tests/workloads/workload.h"

enum { kMappedBytes = 192 << 10 };

static char* map_file(const char* path, int protection) {
  const int file = open(path, O_RDONLY);
  char* pages = mmap(NULL, kMappedBytes, protection, MAP_PRIVATE, file, 0);
  REQUIRE(file >= 0 && pages != MAP_FAILED);
  return pages;
}

static void watch(void* library) {
  const unsigned char* code = dlsym(library, "_ZN20SafepointSynchronize5beginEv");
  REQUIRE(code != NULL);
  for (int was_probed = 0;; nap(0.1)) {
    const int is_probed = memchr(code, 0xcc, 5) != NULL;
    if (is_probed != was_probed) report(is_probed ? "probed" : "unprobed", 1);
    was_probed = is_probed;
  }
}

FRAME void* sleep_below_unread_pages(void* unused) {
  char unread[64 << 10];
  __asm__ volatile("" : : "r"(unread) : "memory");
  report("ready", 1);
  pause();
  return unused;
}

static void start_thread_on(char* stack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, kMappedBytes);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, sleep_below_unread_pages, NULL) == 0);
}

// Unlike a plain fault, this read does not let go of the lock while it waits.
static void read_through_proc(const char* address) {
  char byte = 0;
  const int memory = open("/proc/self/mem", O_RDONLY);
  report("ready", 1);
  REQUIRE(pread(memory, &byte, 1, (off_t)address) == 1);
}

int main(int argc, char** argv) {
  REQUIRE(argc >= 3);
  if (strcmp(argv[1], "stack") == 0) {
    start_thread_on(map_file(argv[2], PROT_READ | PROT_WRITE));
  } else if (strcmp(argv[1], "stuck") == 0) {
    REQUIRE(argc == 4);
    const int library = open(argv[2], O_RDONLY);
    REQUIRE(library >= 0);
    REQUIRE(mmap(NULL, lseek(library, 0, SEEK_END), PROT_READ, MAP_PRIVATE, library, 0) !=
            MAP_FAILED);
    read_through_proc(map_file(argv[3], PROT_READ));
  } else {
    void* library = dlopen(argv[2], RTLD_NOW);
    REQUIRE(library != NULL);
    report("ready", 1);
    if (strcmp(argv[1], "watch") == 0) watch(library);
  }
  pause();
  return 0;
}
