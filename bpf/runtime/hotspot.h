/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Paces the samples from a JVM's allocation probes, and notices a JVM that is about to start. */
#pragma once

#include "bpf/threads.h"

enum {
  ALLOCATION_WINDOW_NS = 1000 * 1000 * 1000 / ALLOCATION_WINDOWS_PER_SECOND,
  MIN_ALLOCATION_THRESHOLD = 1 << 10,
  MAX_ALLOCATION_DOUBLINGS = 21,
  MAX_OBJECT_BITS = 35, /* The largest Java array has 16 GiB and a header. */
  ALLOCATION_WAKEUP_NS = 10 * 1000 * 1000,
  LIBJVM_MIN_CODE_PAGES = 512,
};

/* All CPUs share this without a lock. A race can shift the rate a little, but not a weight.
 * Unless it is volatile, clang splits it into variables whose BTF Linux 6.1 refuses. */
static volatile struct {
  __u64 window_start_ns;
  __u64 woke_agent_ns;
  __u32 taken; /* In this window. Each rise of the threshold makes room for more. */
  __u32 doublings;
  __u32 agent_is_behind; /* A sample was sent without a wake-up. */
} allocation_pace;

/* The threshold falls when a window has passed quietly, and by more after a silence. */
static __always_inline __u64 threshold_doublings(__u64 now_ns) {
  __u64 doublings = min_u64(allocation_pace.doublings, MAX_ALLOCATION_DOUBLINGS);
  __u64 windows =
      (now_ns - min_u64(now_ns, allocation_pace.window_start_ns)) / ALLOCATION_WINDOW_NS;
  if (windows > 0) {
    bool was_busy = 2 * allocation_pace.taken >= settings.allocations_per_window;
    doublings -= min_u64(doublings, windows - was_busy);
    allocation_pace.doublings = doublings;
    allocation_pace.window_start_ns = now_ns;
    allocation_pace.taken = 0;
  }
  return doublings;
}

/* The bytes that this hit would stand for; 0 if it is not to be taken. The threshold is fixed
 * before the draw, so changing it does not bias the weights. */
static __always_inline __u64 weigh_allocation(struct thread_state* state, __u64 bytes,
                                              __u64 now_ns) {
  __u64 doublings = threshold_doublings(now_ns);
  __u64 threshold = (__u64)MIN_ALLOCATION_THRESHOLD << doublings;
  /* The target chooses `bytes`, and so could outbid the highest threshold. */
  if (bytes >> MAX_OBJECT_BITS || allocation_pace.doublings > MAX_ALLOCATION_DOUBLINGS) return 0;
  /* A point that was drawn for another threshold would come too soon or too late. */
  if (state->allocation_doublings != doublings) state->allocations.until_point = 0;
  state->allocation_doublings = doublings;
  __u64 weight = pick(&state->allocations, bytes, threshold);
  if (weight && ++allocation_pace.taken >= settings.allocations_per_window) {
    /* With less room, a burst would drive the threshold so high that few samples carry it all. */
    allocation_pace.taken = settings.allocations_per_window / 2;
    allocation_pace.doublings++;
  }
  return weight;
}

/* Names can be read only while the JVM lives, and it may be about to exit. */
static __always_inline bool allocation_wakes_agent(__u64 now_ns) {
  bool wake = now_ns - allocation_pace.woke_agent_ns >= ALLOCATION_WAKEUP_NS;
  if (wake) allocation_pace.woke_agent_ns = now_ns;
  allocation_pace.agent_is_behind = !wake;
  return wake;
}

/* Call this as `task` starts a thread. A JVM does so right after its library has been mapped and
 * before any Java code runs, which is the moment to attach the probes. */
static __always_inline bool has_mapped_large_library(struct task_struct* task,
                                                     struct thread_state* state) {
  __u64 pages = BPF_CORE_READ(task, mm, exec_vm);
  if (pages < (__u64)state->code_pages + LIBJVM_MIN_CODE_PAGES) return false;
  state->code_pages = pages;
  return true;
}
