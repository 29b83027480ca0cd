// A stand-in for a JIT compiler, driven by pairs of arguments. It has a thousand functions of 0x40
// bytes from address 0x10000000, so that a test can spell out the perf map.
//
//   append TEXT, rewrite TEXT   change /tmp/perf-PID.map
//   flood LINES                 append that many lines; the last one for function N says flood_N
//   run N, run-in-thread N      use 0.3 s of CPU in function N
//   sleep SECONDS
//   await FIFO                  wait until somebody writes to it
//   run-from-file PATH          write the function to a file, map that, and run it
#include <fcntl.h>
#include <sys/mman.h>

#include "tests/workloads/workload.h"

enum { kBase = 0x10000000, kFunctions = 1000, kFunctionBytes = 0x40 };

static const unsigned char kCountDown[] = {
    0x55,              // push %rbp
    0x48, 0x89, 0xe5,  // mov %rsp, %rbp
    0x48, 0xff, 0xcf,  // 1: dec %rdi
    0x75, 0xfb,        // jnz 1b
    0x5d,              // pop %rbp
    0xc3,              // ret
};

static char* function_address(long index) { return (char*)kBase + index * kFunctionBytes; }

static void generate_code(void) {
  REQUIRE(mmap(function_address(0), (size_t)kFunctions * kFunctionBytes,
               PROT_READ | PROT_WRITE | PROT_EXEC,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED);
  for (int i = 0; i < kFunctions; ++i) memcpy(function_address(i), kCountDown, sizeof(kCountDown));
}

FRAME void* call_generated(void* function) {
  const double start = cpu_seconds();
  while (cpu_seconds() - start < 0.3) ((void (*)(long))function)(1000000);
  return NULL;
}

static FILE* open_map(const char* mode) {
  char path[64];
  snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, mode);
  REQUIRE(map != NULL);
  return map;
}

static void write_map(const char* mode, const char* text) {
  FILE* map = open_map(mode);
  fputs(text, map);
  fclose(map);
}

static void flood_map(long lines) {
  FILE* map = open_map("a");
  for (long left = lines - 1; left >= 0; --left) {
    fprintf(map, "%p %x %s_%ld\n", function_address(left % kFunctions), kFunctionBytes,
            left < kFunctions ? "flood" : "a_method_that_was_later_compiled_again", left);
  }
  fclose(map);
}

static void run_from_file(const char* path) {
  const int file = open(path, O_CREAT | O_RDWR, 0700);
  REQUIRE(file >= 0 && write(file, kCountDown, sizeof(kCountDown)) > 0);
  void* code = mmap(NULL, sizeof(kCountDown), PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
  REQUIRE(code != MAP_FAILED);
  call_generated(code);
}

FRAME void obey(const char* command, const char* argument) {
  if (strcmp(command, "append") == 0) {
    write_map("a", argument);
  } else if (strcmp(command, "rewrite") == 0) {
    write_map("w", argument);
  } else if (strcmp(command, "flood") == 0) {
    flood_map(atol(argument));
  } else if (strcmp(command, "run") == 0) {
    call_generated(function_address(atol(argument)));
  } else if (strcmp(command, "run-in-thread") == 0) {
    pthread_join(start_worker(call_generated, function_address(atol(argument))), NULL);
  } else if (strcmp(command, "run-from-file") == 0) {
    run_from_file(argument);
  } else if (strcmp(command, "await") == 0) {
    REQUIRE(read(open(argument, O_RDONLY), &(char){0}, 1) == 1);
  } else {
    REQUIRE(strcmp(command, "sleep") == 0);
    nap(atof(argument));
  }
}

int main(int argc, char** argv) {
  generate_code();
  for (int i = 1; i + 1 < argc; i += 2) obey(argv[i], argv[i + 1]);
  return 0;
}
