// Works in fibers, and jumps between frames and stacks.
#include <dlfcn.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/workloads/workload.h"

enum { FIBER_STACK_BYTES = 64 * 1024 };

static char fiber_stack[FIBER_STACK_BYTES];

FRAME static void work_in_fiber(void) { report("work_in_fiber", spin(0.3)); }
FRAME static void long_fiber(void) { work_in_fiber(); }

static void prepare(ucontext_t* fiber, ucontext_t* parent, void (*function)(void)) {
  fiber->uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = FIBER_STACK_BYTES};
  fiber->uc_link = parent;
  makecontext(fiber, function, 0);
}

FRAME static void one_fiber(void) {
  ucontext_t parent;
  ucontext_t fiber;
  getcontext(&fiber);
  prepare(&fiber, &parent, long_fiber);
  swapcontext(&parent, &fiber);
}

FRAME static void guarded_fiber(void) {
  const size_t page = sysconf(_SC_PAGESIZE);
  // So far below the thread's control block that it cannot pass for the thread's own stack.
  char* guard = mmap(NULL, 32 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mprotect(guard + page, FIBER_STACK_BYTES, PROT_READ | PROT_WRITE) == 0);
  ucontext_t parent;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = guard + page, .ss_size = FIBER_STACK_BYTES};
  fiber.uc_link = &parent;
  makecontext(&fiber, long_fiber, 0);
  swapcontext(&parent, &fiber);
}

FRAME static void short_fiber(void) { count_down(20); }

FRAME static void many_fibers(void) {
  ucontext_t parent;
  ucontext_t fiber;
  getcontext(&fiber);
  while (cpu_seconds() < 1) {
    for (int i = 0; i < 1000; ++i) {
      prepare(&fiber, &parent, short_fiber);
      swapcontext(&parent, &fiber);
    }
  }
}

FRAME static void give_up(jmp_buf target) { _longjmp(target, 1); }
FRAME static void attempt(jmp_buf target) { give_up(target); }

FRAME static void long_jumps(void) {
  jmp_buf target;
  while (cpu_seconds() < 0.5) {
    for (volatile int i = 0; i < 10000; ++i) {
      if (_setjmp(target) == 0) attempt(target);
    }
  }
}

#ifndef IS_STATIC
struct transfer {
  void* context;
  void* data;
};
static struct transfer (*jump_fcontext)(void* context, void* data);

FRAME static void boost_fiber(struct transfer from) {
  work_in_fiber();
  while (1) from = jump_fcontext(from.context, NULL);
}

FRAME static void boost_fibers(void) {
  void* library = dlopen("libboost_context.so.1.74.0", RTLD_NOW);
  REQUIRE(library != NULL);
  void* (*make)(void*, size_t, void (*)(struct transfer)) = dlsym(library, "make_fcontext");
  jump_fcontext = dlsym(library, "jump_fcontext");
  void* fiber = make(fiber_stack + FIBER_STACK_BYTES, FIBER_STACK_BYTES, boost_fiber);
  while (cpu_seconds() < 0.6) {
    for (int i = 0; i < 10000; ++i) fiber = jump_fcontext(fiber, NULL).context;
  }
}
#endif

int main(int argc, char** argv) {
  const struct scenario scenarios[] = {
      {"one_fiber", one_fiber},
      {"guarded_fiber", guarded_fiber},
      {"many_fibers", many_fibers},
      {"long_jumps", long_jumps},
#ifndef IS_STATIC
      {"boost_fibers", boost_fibers},
#endif
      {0},
  };
  return run_scenario(argc, argv, scenarios);
}
