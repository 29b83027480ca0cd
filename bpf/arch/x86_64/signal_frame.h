/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finds the signal frame of x86-64 on an alternate stack. */
#pragma once

#include "bpf/abi/user_memory.h"

/* The kernel puts the FPU state, 64-byte aligned, on top of an alternate stack, and the signal
 * frame at a fixed distance below it. Only the size of the FPU state varies. */
enum {
  FPU_STATE_ALIGNMENT = 64,
  MIN_FPU_STATE_BYTES = 512,
  MAX_FPU_STATE_BYTES = 12288,
  SIGNAL_FRAME_BELOW_FPU_STATE = 456,
  SIGNAL_FRAME_STACK_BASE_OFFSET = 24,
  SIGNAL_FRAME_SP_OFFSET = 168,
};

/* The stack pointer that the outermost signal on the alternate stack interrupted, or 0. */
static __always_inline __u64 interrupted_sp(const struct user_memory* memory, __u64 base,
                                            __u64 top) {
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
