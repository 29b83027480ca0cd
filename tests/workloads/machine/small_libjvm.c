// Under the name libjvm.so, this gets the uprobes for pauses as HotSpot does, and starts far
// faster.
#include "tests/workloads/workload.h"

// Each lies in pages of its own, which nothing else brings into memory.
#define PROBED(name, symbol)                                    \
  void name(void) __asm__(symbol);                              \
  __attribute__((noinline, aligned(1 << 16))) void name(void) { \
    __asm__ volatile("push %rbp; pop %rbp # " #name);           \
  }

PROBED(begin_safepoint, "_ZN20SafepointSynchronize5beginEv")
PROBED(evaluate_operation, "_ZN12VM_Operation8evaluateEv")
PROBED(end_safepoint, "_ZN20SafepointSynchronize3endEv")
