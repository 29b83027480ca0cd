// Passes once through each thing that is known to stop a stack walk.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define KEPT __attribute__((noinline))

static volatile int sink;

KEPT static int compare(const void* left, const void* right) {
  return *(const int*)left - *(const int*)right;
}

KEPT static void sort(void) {
  int numbers[] = {5, 3, 8, 1, 9, 2, 7};
  qsort(numbers, sizeof(numbers) / sizeof(numbers[0]), sizeof(numbers[0]), compare);
  sink = numbers[0];
}

KEPT static void read_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  sink = (int)now.tv_nsec;
}

// A variable-length array beside an over-aligned one makes gcc describe the frame by expressions.
KEPT static void realign(int length) {
  _Alignas(64) volatile char aligned[64];
  volatile char variable[length];
  aligned[0] = variable[0] = 1;
  read_clock();
  sink = aligned[0] + variable[0];
}

KEPT static void recurse(int depth) {
  if (depth == 0) return sort();
  recurse(depth - 1);
  sink = depth;
}

static void handle(int signal_number) { realign(signal_number); }

KEPT static void take_signal(int flags) {
  const struct sigaction action = {.sa_handler = handle, .sa_flags = flags};
  sigaction(SIGUSR1, &action, NULL);
  sink = raise(SIGUSR1);
}

KEPT static void run_generated_code(void) {
  static const unsigned char code[] = {
      0x55,                          // push %rbp
      0x48, 0x89, 0xe5,              // mov %rsp, %rbp
      0x48, 0x83, 0xec, 0x10,        // sub $16, %rsp
      0xe8, 0x08, 0x00, 0x00, 0x00,  // call leaf
      0xff, 0xd7,                    // call *%rdi
      0x48, 0x83, 0xc4, 0x10,        // add $16, %rsp
      0x5d,                          // pop %rbp
      0xc3,                          // ret
      0x31, 0xc0,                    // leaf: xor %eax, %eax
      0xc3,                          // ret
  };
  char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof(code));
  mprotect(page, 4096, PROT_READ | PROT_EXEC);
  ((void (*)(void (*)(void)))page)(sort);
  sink = 0;
}

static void* run_thread(void* argument) {
  recurse(3);
  return argument;
}

int main(void) {
  static char alternate_stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof(alternate_stack)}, NULL);
  take_signal(0);
  take_signal(SA_ONSTACK);
  recurse(700);
  run_generated_code();
  pthread_t thread;
  pthread_create(&thread, NULL, run_thread, NULL);
  return pthread_join(thread, NULL);
}
