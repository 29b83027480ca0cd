// long_tasks STACK TASKS SECONDS: a thread runs TASKS tasks of that much CPU time, each at the
// bottom of a deep stack. They come from caller_a and caller_b in turn, whose frames look alike,
// and the leaf, leaf_a or leaf_b, tells the true caller. STACK is one of:
//
//   plain      30 KiB
//   unmapped   the same, but the outer pages keep leaving the page table, though not the memory
//   swapped    the same, but they keep being swapped out
//   deep       900 KiB, with the callers in the middle
//   buffer     a buffer of 1 MiB, with the callers above it
//   fiber      200 KiB, on a stack from malloc
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/workloads/workload.h"

enum { kLayers = 30, kPageBytes = 4096, kStackBytes = 4 << 20 };
static size_t layer_bytes = 1000;
static size_t buffer_bytes;
static int outer_layers;
static int advice;  // For madvise, or 0.
static long tasks;
static double task_seconds;
static char* task_top;

INLINED void work(void) {
  const double start = cpu_seconds();
  const double stretch = task_seconds < 0.5 ? task_seconds / 5 : 0.1;
  const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  char* outer = (char*)((here + 2UL * kPageBytes) & -(uintptr_t)kPageBytes);
  for (double left = task_seconds; left > 0; left = start + task_seconds - cpu_seconds()) {
    spin(left < stretch ? left : stretch);
    if (advice != 0) REQUIRE(madvise(outer, task_top - outer, advice) == 0);
  }
}

FRAME void leaf_a(void) { work(); }
FRAME void leaf_b(void) { work(); }

FRAME void layer(int count, size_t bytes, void (*inner)(void)) {
  volatile unsigned char locals[bytes];
  for (size_t i = 0; i < bytes; i += 512) locals[i] = 1;
  count == 0 ? inner() : layer(count - 1, layer_bytes, inner);
  locals[0] = locals[0] + 1;
}

FRAME void caller_a(void) { layer(kLayers, layer_bytes + buffer_bytes, leaf_a); }
FRAME void caller_b(void) { layer(kLayers, layer_bytes + buffer_bytes, leaf_b); }

FRAME void take_turns(void) {
  task_top = (char*)(((uintptr_t)__builtin_frame_address(0) + kPageBytes) & -(uintptr_t)kPageBytes);
  for (long task = 0; task < tasks; ++task) task % 2 == 0 ? caller_a() : caller_b();
}

FRAME void run_tasks(void) { layer(outer_layers, 2UL * kPageBytes, take_turns); }

FRAME void* worker(void* unused) {
  run_tasks();
  return unused;
}

static void run_in_thread(int sharing) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  void* stack = mmap(NULL, kStackBytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  madvise(stack, kStackBytes, MADV_NOHUGEPAGE);
  pthread_attr_setstack(&attributes, stack, kStackBytes);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, worker, NULL) == 0);
  pthread_join(thread, NULL);
}

static void run_in_fiber(void) {
  static ucontext_t home, fiber;
  mallopt(M_MMAP_THRESHOLD, 2 * kStackBytes);  // On the heap, nothing tells where it ends.
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = malloc(kStackBytes), .ss_size = kStackBytes};
  fiber.uc_link = &home;
  makecontext(&fiber, run_tasks, 0);
  swapcontext(&home, &fiber);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  const char* stack = argv[1];
  tasks = strtol(argv[2], NULL, 10);
  task_seconds = strtod(argv[3], NULL);
  if (strcmp(stack, "unmapped") == 0) advice = MADV_DONTNEED;
  if (strcmp(stack, "swapped") == 0) advice = MADV_PAGEOUT;
  if (strcmp(stack, "buffer") == 0) buffer_bytes = 1 << 20;
  if (strcmp(stack, "deep") == 0) {
    layer_bytes = 15000;
    outer_layers = kLayers;
  }
  if (strcmp(stack, "fiber") == 0) {
    layer_bytes = 6400;
    run_in_fiber();
  } else {
    run_in_thread(advice == MADV_DONTNEED ? MAP_SHARED : MAP_PRIVATE);
  }
  nap(0.2);  // What is read from a live process takes a moment.
  return 0;
}
