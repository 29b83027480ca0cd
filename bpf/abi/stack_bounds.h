/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Works out which bytes of a thread's stacks are in use. The kernel programs do so for the current
 * task, and the agent for the threads that a sweep finds waiting. */
#pragma once

#include "bpf/arch/signal_frame.h"
#include "bpf/runtime/go_stacks.h"

enum {
  MAX_STACK_DEPTH_BYTES = 16 * 1024 * 1024,
  MAX_BLIND_DEPTH_BYTES = 1024 * 1024,
  GO_STACK_GUESS_BYTES = 32 * 1024,
  OUTER_END_BYTES = 16 * 1024,
};

static __always_inline __u64 segment_pieces(const struct stack_segment* segment) {
  return ((__u64)segment->bytes + STACK_PIECE_BYTES - 1) / STACK_PIECE_BYTES;
}

static __always_inline void set_segment(struct stack_segment* segment, __u64 sp, __u64 top,
                                        __u64 max_bytes, __u64 blind_bytes) {
  segment->address = (sp - RED_ZONE_BYTES) & ~(__u64)(STACK_PIECE_BYTES - 1);
  segment->is_blind = !top;
  segment->top = top ? top : sp + MAX_BLIND_DEPTH_BYTES;
  segment->bytes = (__u32)min_u64(top ? top - segment->address : blind_bytes, max_bytes);
}

/* 0 if it is unknown. C libraries put a thread's control block on top of its stack. The main stack
 * ends where the arguments and the environment begin, which must stay unread. */
static __always_inline __u64 stack_top(const struct stack_clues* clues, const struct go_stacks* go,
                                       __u64 sp) {
  if (go_stack_contains(&go->goroutine, sp)) return go->goroutine.high;
  __u64 depth = min_u64(clues->thread_pointer - sp, clues->main_stack_top - sp);
  if (depth > MAX_COPY_BYTES && go_stack_contains(&go->system, sp)) return go->system.high;
  return depth <= MAX_STACK_DEPTH_BYTES ? sp + depth : 0;
}

/* Where a Go thread left its other stack, or 0. */
static __always_inline __u64 other_go_sp(const struct go_stacks* go, __u64 sp) {
  const struct go_stack* goroutine = &go->goroutine;
  /* C code that called back into Go waits on the system stack. */
  if (go_stack_contains(goroutine, sp)) return go->system.saved_sp;
  if (go_stack_contains(goroutine, goroutine->saved_sp)) return goroutine->saved_sp;
  return goroutine->high - min_u64(goroutine->high - goroutine->low, GO_STACK_GUESS_BYTES);
}

/* What makes a stack too large to copy is often one buffer, and then its callers are all on top. */
static __always_inline void keep_outer_end(struct stack_segment segments[2]) {
  __u64 top = segments[0].top;
  if (segments[0].is_blind || top - segments[0].address <= MAX_COPY_BYTES) return;
  segments[0].bytes = (__u32)MAX_COPY_BYTES - OUTER_END_BYTES;
  segments[1].address =
      (top - OUTER_END_BYTES + STACK_PIECE_BYTES - 1) & ~(__u64)(STACK_PIECE_BYTES - 1);
  segments[1].top = top;
  segments[1].bytes = (__u32)min_u64(top - segments[1].address, OUTER_END_BYTES);
}

/* `out` must be zero. `blind_bytes` are taken of a stack whose top is unknown. */
static __always_inline void find_user_stack(const struct user_memory* memory,
                                            const struct stack_clues* clues, __u64 blind_bytes,
                                            struct user_stack* out) {
  struct go_stacks go = {};
  find_go_stacks(memory, clues, &go);
  out->goroutine.sp = go.goroutine.saved_sp;
  out->goroutine.pc = go.goroutine_pc;

  struct stack_segment* segments = out->segments;
  __u64 top = 0;
  __u64 other_sp = 0;
  if (clues->sp - clues->signal_stack < clues->signal_stack_bytes) {
    top = clues->signal_stack + clues->signal_stack_bytes;
    other_sp = interrupted_sp(memory, clues->signal_stack, top);
  } else {
    top = stack_top(clues, &go, clues->sp);
    other_sp = other_go_sp(&go, clues->sp);
  }
  set_segment(&segments[0], clues->sp, top, MAX_COPY_BYTES, blind_bytes);
  if (other_sp) {
    set_segment(&segments[1], other_sp, stack_top(clues, &go, other_sp),
                MAX_COPY_BYTES - segment_pieces(&segments[0]) * STACK_PIECE_BYTES, blind_bytes);
  } else {
    keep_outer_end(segments);
  }
}
