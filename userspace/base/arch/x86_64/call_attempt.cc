#include "userspace/base/arch/x86_64/call_attempt.h"

#include <sched.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>

extern "C" {
long everflame_attempt_call(everflame::CallAttempt* attempt);
int everflame_resume_call(void* stack_pointer);
// The sanitizers take whatever calls clone() for a new process.
int __clone(int (*start)(void*), void* stack, int flags, void* argument, ...);
}

namespace everflame {

static_assert(offsetof(CallAttempt, state) == 56 && offsetof(CallAttempt, stack_pointer) == 64 &&
              offsetof(CallAttempt, late_result) == 72 && CallAttempt::kReturned == -4 &&
              SYS_set_tid_address == 218 && SYS_exit == 60 && ETIMEDOUT == 110);

// This is assembly because an abandoned thread must touch neither its stack nor its thread-local
// storage again: both belong to its successor. It also keeps its exit from the C library, for which
// the thread lives on.
asm(R"(
  .pushsection .text
  .globl everflame_attempt_call, everflame_resume_call
  .type everflame_attempt_call, @function
everflame_attempt_call:
  .cfi_startproc
  .irp saved, rbx, rbp, r12, r13, r14, r15
  push %\saved
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %\saved, 0
  .endr
  mov %rdi, %rbx
  mov %rsp, 64(%rbx)
  mov 0(%rbx), %rax
  mov 8(%rbx), %rdi
  mov 16(%rbx), %rsi
  mov 24(%rbx), %rdx
  mov 32(%rbx), %r10
  mov 40(%rbx), %r8
  mov 48(%rbx), %r9
  incq 56(%rbx)
  syscall
  mov %rax, 72(%rbx)
  lock incq 56(%rbx)
  jns 1f

  mov $218, %eax
  xor %edi, %edi
  syscall
  movq $-4, 56(%rbx)
  mov $60, %eax
  syscall

everflame_resume_call:
  mov %rdi, %rsp
  mov $-110, %rax
1:
  .irp saved, r15, r14, r13, r12, rbp, rbx
  pop %\saved
  .cfi_adjust_cfa_offset -8
  .endr
  ret
  .cfi_endproc
  .size everflame_attempt_call, . - everflame_attempt_call
  .popsection
)");

long CallAttempt::Make() { return everflame_attempt_call(this); }

bool CallAttempt::TakeOver(pthread_t thread, void* stack_pointer,
                           std::span<uint64_t> launch_stack) {
  constexpr int kAsAThread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                             CLONE_SYSVSEM | CLONE_SETTLS;
  // On x86-64, a pthread_t is the address of the thread's local storage.
  return __clone(everflame_resume_call, launch_stack.data() + launch_stack.size(), kAsAThread,
                 stack_pointer, nullptr, thread, nullptr) > 0;
}

}  // namespace everflame
