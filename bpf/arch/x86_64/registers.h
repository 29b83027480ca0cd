/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The registers and system calls of x86-64. */
#pragma once

#include "bpf/globals.h"

/* Part of the kernel's ABI, so it needs no relocation. */
struct saved_registers {
  __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
  __u64 orig_ax, ip, cs, flags, sp, ss;
};

struct bpf_perf_event_data {
  struct saved_registers regs;
  __u64 sample_period;
};

enum { THREAD_STATUS_COMPAT = 0x2, DWARF_RSI = 4 };

static __always_inline bool is_in_kernel(const struct bpf_perf_event_data* event) {
  return (__s64)event->regs.ip < 0;
}

/* Interrupts and faults store -1 here, so no hook on system call entry is needed. */
static __always_inline __s32 syscall_number(const struct saved_registers* regs) {
  return (__s32)regs->orig_ax;
}

static __always_inline bool is_in_compat_syscall(struct task_struct* task) {
  return task->thread_info.status & THREAD_STATUS_COMPAT;
}

static __always_inline void read_user_registers(struct task_struct* task,
                                                struct saved_registers* out) {
  bpf_probe_read_kernel(out, sizeof(*out), (void*)bpf_task_pt_regs(task));
}

static __always_inline __u64 read_user_register(struct task_struct* task, __u32 offset) {
  __u64 value = 0;
  bpf_probe_read_kernel(&value, sizeof(value), (char*)bpf_task_pt_regs(task) + offset);
  return value;
}

static __always_inline __u64 user_stack_pointer(struct task_struct* task) {
  return read_user_register(task, __builtin_offsetof(struct saved_registers, sp));
}

/* The address that the task's system call is about, or 0 unless that is futex. */
static __always_inline __u64 futex_of(struct task_struct* task) {
  enum { SYSCALL_FUTEX = 202 };
  __u64 number = read_user_register(task, __builtin_offsetof(struct saved_registers, orig_ax));
  if (number != SYSCALL_FUTEX) return 0;
  return read_user_register(task, __builtin_offsetof(struct saved_registers, di));
}

static __always_inline __u64 first_syscall_argument(const struct saved_registers* regs) {
  return regs->di;
}

static __always_inline __u64 first_function_argument(const struct saved_registers* regs) {
  return regs->di;
}

/* The second or the third argument, by the DWARF number of its register. */
static __always_inline __u64 later_function_argument(const struct saved_registers* regs,
                                                     __u8 number) {
  return number == DWARF_RSI ? regs->si : regs->dx;
}

static __always_inline void read_stack_clues(struct task_struct* task,
                                             const struct saved_registers* regs,
                                             struct stack_clues* out) {
  out->sp = regs->sp;
  out->goroutine_register = regs->r14;
  out->thread_pointer = task->thread.fsbase;
  out->main_stack_top = BPF_CORE_READ(task, mm, start_stack);
  out->signal_stack = task->sas_ss_sp;
  out->signal_stack_bytes = task->sas_ss_size;
}

static __always_inline void store_registers(const struct saved_registers* regs, __u64* out) {
  out[0] = regs->ax;
  out[1] = regs->dx;
  out[2] = regs->cx;
  out[3] = regs->bx;
  out[4] = regs->si;
  out[5] = regs->di;
  out[6] = regs->bp;
  out[7] = regs->sp;
  out[8] = regs->r8;
  out[9] = regs->r9;
  out[10] = regs->r10;
  out[11] = regs->r11;
  out[12] = regs->r12;
  out[13] = regs->r13;
  out[14] = regs->r14;
  out[15] = regs->r15;
  out[16] = regs->ip;
}
