/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* On a busy machine the threshold for waits rises to seconds. A stall must not depend on luck then,
 * so a long wait is also taken if it is at a place where its thread seldom waits long. */
#pragma once

#include "bpf/arch/registers.h"
#include "bpf/threads.h"

enum { LONG_WAIT_NS = 50 * 1000 * 1000, USUAL_FOR_SECONDS = 30, MAX_STALLS_PER_SECOND = 32 };

static __u32 stalls_second;
static __u32 stalls_taken;

/* Remembers the place, in that of the one seen longest ago. */
static __always_inline bool is_usual_place(struct thread_state* state, __u16 place, __u16 second) {
  struct long_wait* oldest = state->long_waits;
  for (int i = 0; i < LONG_WAIT_PLACES; i++) {
    struct long_wait* known = &state->long_waits[i];
    __u16 age = second - known->second;
    if (known->place == place) {
      known->second = second;
      return age < USUAL_FOR_SECONDS;
    }
    if (age > (__u16)(second - oldest->second)) oldest = known;
  }
  *oldest = (struct long_wait){.place = place, .second = second};
  return false;
}

/* The depth of the stack tells a thread's places apart well enough. */
static __always_inline bool may_be_stall(struct task_struct* task, struct thread_state* state) {
  __u32 second = bpf_ktime_get_ns() >> 30;
  if (is_usual_place(state, user_stack_pointer(task) >> 3, second)) return false;
  if (stalls_second != second) {
    stalls_second = second;
    stalls_taken = 0;
  }
  return ++stalls_taken <= MAX_STALLS_PER_SECOND;
}
