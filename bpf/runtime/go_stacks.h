/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finds the stacks of a thread that Go's runtime manages. */
#pragma once

#include "bpf/abi/user_memory.h"

enum {
  /* Offsets in runtime.g and runtime.m. The first three have held since Go 1.4, while m.curg moves
   * by a word now and then. m.g0 is the first field. */
  GO_G_M = 48,
  GO_G_SAVED_SP = 56,
  GO_G_SAVED_PC = 64,
  GO_M_CURG_FIRST = 184,
  GO_M_CURG_LAST = 200,
};

struct go_stack {
  __u64 low;
  __u64 high;
  __u64 saved_sp; /* Where the thread left this stack, if it did so through the runtime. */
};

struct go_stacks {
  struct go_stack system;    /* g0: the scheduler, C calls and the vDSO run here. */
  struct go_stack goroutine; /* Zero if the thread has none. */
  __u64 goroutine_pc;        /* Saved together with goroutine.saved_sp. */
};

static __always_inline bool go_stack_contains(const struct go_stack* stack, __u64 address) {
  return address - stack->low < stack->high - stack->low;
}

static __always_inline void read_go_stack(const struct user_memory* memory, __u64 g,
                                          struct go_stack* out) {
  read_user(memory, out, 2 * sizeof(__u64), g);
  out->saved_sp = read_user_word(memory, g + GO_G_SAVED_SP);
}

/* The m of what may be a g, or 0. The test is that m's g0 points back to it. */
static __always_inline __u64 machine_of(const struct user_memory* memory, __u64 g) {
  __u64 m = read_user_word(memory, g + GO_G_M);
  return read_user_word(memory, read_user_word(memory, m) + GO_G_M) == m ? m : 0;
}

static __always_inline void find_go_stacks(const struct user_memory* memory,
                                           const struct stack_clues* clues, struct go_stacks* out) {
  /* Every Go thread has an alternate signal stack, so this spares most other threads the reads. */
  if (!clues->signal_stack_bytes) return;
  __u64 g = read_user_word(memory, clues->thread_pointer - GO_G_BELOW_THREAD_POINTER);
  __u64 m = machine_of(memory, g);
  if (!m) {
    g = clues->goroutine_register;
    m = machine_of(memory, g);
    if (!m) return;
  }
  __u64 g0 = read_user_word(memory, m);
  read_go_stack(memory, g0, &out->system);
  for (int offset = GO_M_CURG_FIRST; offset <= GO_M_CURG_LAST; offset += 8) {
    __u64 current = read_user_word(memory, m + offset);
    if (current == g0 || read_user_word(memory, current + GO_G_M) != m) continue;
    read_go_stack(memory, current, &out->goroutine);
    out->goroutine_pc = read_user_word(memory, current + GO_G_SAVED_PC);
    /* A call to the vDSO changes stacks without telling the runtime. */
    if (g == current) out->goroutine.saved_sp = 0;
    return;
  }
}
