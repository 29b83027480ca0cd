/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Samples a thread's events in proportion to their size: the length of a wait, or bytes. */
#pragma once

#include "bpf/globals.h"

struct picker {
  __u32 until_point;
  __u32 after_point;
};

/* What the event would stand for; 0 if it is not to be taken. Those from the threshold up are all
 * taken. The others are laid end to end, that line is cut into stretches of the threshold's
 * length, and one random point is drawn in each. An event weighs a threshold for each point in it.
 * That is unbiased, cannot fall into step with a periodic program, and errs less than a coin toss
 * per event. The threshold is at most 2^31. */
static __always_inline __u64 pick(struct picker* picker, __u64 size, __u64 threshold) {
  if (size >= threshold) return size;
  __u64 weight = 0;
  __u64 until_point = picker->until_point;
  /* A new thread has no point yet, and one that was drawn for a larger threshold is too far. */
  if (!until_point || until_point >= 2 * threshold || picker->after_point >= threshold) {
    until_point = 1 + bpf_get_prandom_u32() % threshold;
    picker->after_point = threshold - until_point;
  }
  for (int i = 0; i < 2 && size >= until_point; i++) {
    __u64 offset = 1 + bpf_get_prandom_u32() % threshold;
    until_point += picker->after_point + offset;
    picker->after_point = threshold - offset;
    weight += threshold;
  }
  picker->until_point = until_point - min_u64(size, until_point);
  return weight;
}
