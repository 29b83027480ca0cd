/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The programs for the uprobes on a JVM's pauses and allocations. */
#pragma once

#include "bpf/emit.h"

enum {
  ALLOCATION_WINDOW_NS = 1000 * 1000 * 1000 / ALLOCATION_WINDOWS_PER_SECOND,
  MIN_ALLOCATION_THRESHOLD = 1 << 10,
  MAX_ALLOCATION_DOUBLINGS = 21,
  MAX_OBJECT_BITS = 35, /* The largest Java array has 16 GiB and a header. */
  ALLOCATION_WAKEUP_NS = 10 * 1000 * 1000,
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

static __always_inline bool add_probe_hit(void* context, struct bpf_dynptr* slot,
                                          struct record* record, __u64 subject) {
  struct probe_hit* hit = add_section(slot, record, SECTION_PROBE, sizeof(*hit));
  if (hit) *hit = (struct probe_hit){.cookie = bpf_get_attach_cookie(context), .subject = subject};
  return hit;
}

static __always_inline int at_pause_point(void* context) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread_state* state = find_profiled_thread(task);
  if (!state) return 0;
  /* The target decides how often this runs, and must not crowd out everybody's samples. */
  if (ring_level() >= RING_IS_FILLING) {
    __sync_fetch_and_add(&losses.events, 1);
    return 0;
  }
  struct saved_registers regs;
  read_user_registers(task, &regs);

  struct bpf_dynptr slot;
  struct record* record =
      begin_record(context, &slot, RECORD_PAUSE_POINT, task, state, 0,
                   SECTION_BYTES(struct user_context) + SECTION_BYTES(struct probe_hit));
  if (!record || !add_user_context(&slot, record, task, &regs) ||
      !add_probe_hit(context, &slot, record,
                     read_user_word(NULL, first_function_argument(&regs)))) {
    return give_up(&slot, &losses.events);
  }
  /* A JVM's last safepoint is the last chance to name its allocations. */
  bool urgent = allocation_pace.agent_is_behind;
  allocation_pace.agent_is_behind = false;
  submit(&slot, urgent);
  return 0;
}

struct allocation {
  __u64 klass;
  __u64 bytes;
};

static __always_inline struct allocation read_allocation(void* context, struct task_struct* task) {
  struct saved_registers regs;
  read_user_registers(task, &regs);
  return (struct allocation){
      .klass = first_function_argument(&regs),
      .bytes = later_function_argument(&regs, bpf_get_attach_cookie(context))};
}

static __always_inline int at_allocation(void* context) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread_state* state = find_thread(task);
  if (!state || !may_take_stack(task, state)) return 0;
  struct allocation allocation = read_allocation(context, task);
  __u64 now_ns = bpf_ktime_get_ns();
  __u64 weight = weigh_allocation(state, allocation.bytes, now_ns);
  if (!weight) {
    __sync_fetch_and_add(&losses.allocations_thinned, 1);
    return 0;
  }
  count_sample();

  struct bpf_dynptr slot;
  struct record* record = begin_record(context, &slot, RECORD_ALLOCATION, task, state, CAPTURE_USER,
                                       SECTION_BYTES(struct probe_hit) + SECTION_BYTES(weight));
  if (!record || !add_probe_hit(context, &slot, record, allocation.klass) ||
      !add_word(&slot, record, SECTION_WEIGHT, weight)) {
    return give_up(&slot, &losses.allocation_samples);
  }
  submit_sample(&slot, record, state, allocation_wakes_agent(now_ns));
  return 0;
}

/* A program is loaded either for perf events or for links. */
SEC("?uprobe")
int on_pause_point(void* context) { return at_pause_point(context); }

SEC("?uprobe")
int on_pause_link(void* context) { return at_pause_point(context); }

SEC("?uprobe")
int on_allocation(void* context) { return at_allocation(context); }

SEC("?uprobe")
int on_allocation_link(void* context) { return at_allocation(context); }
