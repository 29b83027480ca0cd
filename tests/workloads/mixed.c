// Spends known, unequal CPU times in the places where unwinders go wrong.
#include <signal.h>

#include "tests/workloads/workload.h"

enum { kDepth = 700, kSortedValues = 2000 };

FRAME int compare_slowly(const void* left, const void* right) {
  count_down(200);
  return *(const int*)left - *(const int*)right;
}

FRAME void in_callback(void) {
  static int values[kSortedValues];
  for (int i = 0; i < kSortedValues; ++i) values[i] = i * 7919 % kSortedValues;
  qsort(values, kSortedValues, sizeof(values[0]), compare_slowly);
}

FRAME void handle_signal(int number) {
  (void)number;
  count_down(100000);
}

FRAME void in_signal_handler(void) {
  for (int i = 0; i < 20; ++i) raise(SIGUSR1);
}

FRAME void at_the_bottom(void) { count_down(2000000); }

FRAME void descend(int depth) {
  if (depth > 1) {
    descend(depth - 1);
  } else {
    at_the_bottom();
  }
}

FRAME void in_deep_stack(void) { descend(kDepth); }

FRAME void in_vdso(void) {
  for (int i = 0; i < 20000; ++i) wall_seconds();
}

// The callee is so short that the stub gets a good part of the samples.
FRAME void in_plt_stub(void) {
  for (long i = 0; i < 300000; ++i) {
    const long result = labs(i);
    __asm__ volatile("" : : "r"(result));
  }
}

FRAME void repeat(const char* name, void (*phase)(void), double seconds) {
  const double start = cpu_seconds();
  while (cpu_seconds() - start < seconds) phase();
  report(name, cpu_seconds() - start);
}

int main(void) {
  signal(SIGUSR1, handle_signal);
  repeat("in_callback", in_callback, 0.7);
  repeat("in_signal_handler", in_signal_handler, 0.5);
  repeat("in_deep_stack", in_deep_stack, 0.4);
  repeat("in_vdso", in_vdso, 0.25);
  repeat("in_plt_stub", in_plt_stub, 0.15);
  return 0;
}
