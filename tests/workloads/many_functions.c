// Spins for a second, all over 300,000 functions that each have a symbol and unwind rules.
#include "tests/workloads/workload.h"

enum { kFunctions = 300000, kFunctionBytes = 16 };

__asm__(
    ".macro define_function\n"
    "  .balign 16\n"
    "  .type generated_\\@, @function\n"
    "generated_\\@:\n"
    "  .cfi_startproc\n"
    "1:dec %rdi\n"
    "  jnz 1b\n"
    "  ret\n"
    "  .cfi_endproc\n"
    "  .size generated_\\@, . - generated_\\@\n"
    ".endm\n"
    ".pushsection .text.generated, \"ax\"\n"
    ".balign 16\n"
    ".Lfirst_function:\n"
    ".rept 300000\n"
    "  define_function\n"
    ".endr\n"
    ".popsection\n");

extern char first_function[] __asm__(".Lfirst_function") __attribute__((visibility("hidden")));

int main(void) {
  const double start = cpu_seconds();
  for (long i = 0; cpu_seconds() - start < 1; i = (i + 7919) % kFunctions) {
    ((void (*)(long))(first_function + i * kFunctionBytes))(500000);
  }
  report("generated", cpu_seconds() - start);
  return 0;
}
