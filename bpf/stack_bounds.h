/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Works out which bytes of a thread's stacks are in use. */
#pragma once

#include "bpf/go_stacks.h"

enum {
  MAX_SEGMENT_BYTES = MAX_STACK_PIECES * STACK_PIECE_BYTES,
  BLIND_COPY_BYTES = 32 * 1024, /* For a stack whose top is unknown, such as a fiber's. */
  MAX_STACK_DEPTH_BYTES = 16 * 1024 * 1024,
};

static __always_inline __u64 segment_pieces(const struct stack_segment* segment) {
  return (segment->bytes + STACK_PIECE_BYTES - 1) / STACK_PIECE_BYTES;
}

static __always_inline void set_segment(struct stack_segment* segment, __u64 sp, __u64 top,
                                        __u64 max_bytes) {
  segment->address = (sp - RED_ZONE_BYTES) & ~(__u64)(STACK_PIECE_BYTES - 1);
  segment->bytes = min_u64(top - segment->address, max_bytes);
}

/* C libraries put a thread's control block on top of its stack. The main stack ends where the
 * arguments and the environment begin, which must stay unread. */
static __always_inline __u64 stack_top(struct task_struct* task, const struct go_stacks* go,
                                       __u64 sp) {
  if (go_stack_contains(&go->goroutine, sp)) return go->goroutine.high;
  __u64 depth = min_u64(thread_pointer(task) - sp, BPF_CORE_READ(task, mm, start_stack) - sp);
  if (depth > MAX_SEGMENT_BYTES && go_stack_contains(&go->system, sp)) return go->system.high;
  return sp + (depth <= MAX_STACK_DEPTH_BYTES ? depth : BLIND_COPY_BYTES);
}

/* The stack pointer that the outermost signal on the alternate stack interrupted, or 0. */
static __always_inline __u64 interrupted_sp(struct user_memory memory, __u64 base, __u64 top) {
  __u64 frame = (top & ~(__u64)(FPU_STATE_ALIGNMENT - 1)) - MIN_FPU_STATE_BYTES -
                SIGNAL_FRAME_BELOW_FPU_STATE;
  for (int size = MIN_FPU_STATE_BYTES; size < MAX_FPU_STATE_BYTES; size += FPU_STATE_ALIGNMENT) {
    __u64 word = 0;
    read_user(memory, &word, sizeof(word), frame + SIGNAL_FRAME_STACK_BASE_OFFSET);
    if (word == base) return read_user_word(memory, frame + SIGNAL_FRAME_SP_OFFSET);
    frame -= FPU_STATE_ALIGNMENT;
  }
  return 0;
}

/* Where a Go thread left its other stack, or 0. */
static __always_inline __u64 other_go_sp(const struct go_stacks* go, __u64 sp) {
  const struct go_stack* goroutine = &go->goroutine;
  /* C code that called back into Go waits on the system stack. */
  if (go_stack_contains(goroutine, sp)) return go->system.saved_sp;
  if (go_stack_contains(goroutine, goroutine->saved_sp)) return goroutine->saved_sp;
  return goroutine->high - min_u64(goroutine->high - goroutine->low, BLIND_COPY_BYTES);
}

static __always_inline void find_stack_segments(struct user_memory memory,
                                                const struct saved_registers* regs,
                                                struct stack_segment segments[2],
                                                struct goroutine_context* goroutine) {
  struct task_struct* task = memory.task;
  struct go_stacks go = {};
  find_go_stacks(memory, regs, &go);
  goroutine->sp = go.goroutine.saved_sp;
  goroutine->pc = go.goroutine_pc;

  __u64 top = 0;
  __u64 other_sp = 0;
  if (regs->sp - task->sas_ss_sp < task->sas_ss_size) {
    top = task->sas_ss_sp + task->sas_ss_size;
    other_sp = interrupted_sp(memory, task->sas_ss_sp, top);
  } else {
    top = stack_top(task, &go, regs->sp);
    other_sp = other_go_sp(&go, regs->sp);
  }
  set_segment(&segments[0], regs->sp, top, MAX_SEGMENT_BYTES);
  if (!other_sp) return;
  set_segment(&segments[1], other_sp, stack_top(task, &go, other_sp),
              MAX_SEGMENT_BYTES - segment_pieces(&segments[0]) * STACK_PIECE_BYTES);
}
