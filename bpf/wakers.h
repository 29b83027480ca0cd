/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finds out who ends a wait, and takes that thread's stack. */
#pragma once

#include "bpf/emit.h"

const volatile struct wake_path wake_paths[MAX_WAKE_PATHS];

enum { WAKE_FRAMES = 64 };

struct wake_stack {
  __u64 frames[WAKE_FRAMES];
  __u32 paths; /* A bit for each wake_path_kind among them. */
};

/* Interrupts are off during a wake-up, so one for each CPU is enough. It never leaves the kernel.
 */
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct wake_stack);
} wake_stacks SEC(".maps");

/* For bpf_loop, over each frame with each path. What lies beyond an interrupt has no part in it. */
static long match_wake_path(__u32 index, struct wake_stack** context) {
  struct wake_stack* stack = *context;
  __u64 path = index % MAX_WAKE_PATHS;
  __u64 call = stack->frames[index / MAX_WAKE_PATHS % WAKE_FRAMES] - 1;
  if (call - wake_paths[path].address >= wake_paths[path].bytes) return 0;
  stack->paths |= 1 << wake_paths[path].kind;
  return wake_paths[path].kind == PATH_INTERRUPT;
}

/* An interrupt runs on top of whatever task had the CPU, which must not get the blame. */
static __always_inline enum waker_kind find_waker(void* context, struct task_struct* task) {
  __u32 only = 0;
  struct wake_stack* stack = bpf_map_lookup_elem(&wake_stacks, &only);
  if (!stack) return WAKER_UNKNOWN;
  long bytes = bpf_get_stack(context, stack->frames, sizeof(stack->frames), 0);
  if (bytes <= 0) return WAKER_UNKNOWN;
  stack->paths = task->pid ? 0 : 1 << PATH_INTERRUPT;
  bpf_loop(bytes / sizeof(__u64) * MAX_WAKE_PATHS, match_wake_path, (void*)&stack, 0);
  __u32 paths = stack->paths;
  bool is_interrupt = paths & (1 << PATH_INTERRUPT);
  if (paths & (1 << PATH_DISK)) return WAKER_DISK;
  if (paths & (1 << PATH_TIMER)) return WAKER_TIMER;
  /* The sender of a local packet also receives it. */
  bool is_local = (paths & (1 << PATH_LOOPBACK)) && !is_interrupt;
  if ((paths & (1 << PATH_RECEIVE)) && !is_local) return WAKER_NETWORK;
  return is_interrupt ? WAKER_INTERRUPT : WAKER_THREAD;
}

/* Short waits give way to on-CPU samples. A long one is worth more than any of them. */
static __always_inline bool must_give_way(__u64 weight_ns) {
  return weight_ns < LONG_WAIT_NS && ring_level() >= RING_IS_FILLING;
}

static __always_inline int emit_wake(void* context, struct task_struct* task,
                                     struct thread_state* state, struct thread_state* woken) {
  if (must_give_way(woken->picked_ns)) return 0;
  count_sample();
  struct bpf_dynptr slot;
  struct record* record = begin_record(context, &slot, RECORD_WAKE, task, state, CAPTURE_BOTH,
                                       SECTION_BYTES(struct wake));
  struct wake* wake = record ? add_section(&slot, record, SECTION_WAKE, sizeof(*wake)) : NULL;
  if (!wake) return give_up(&slot, &losses.wait_samples);
  *wake = (struct wake){.thread_key = woken->key,
                        .woken_ns = woken->woken_ns,
                        .handed_ns = state->handed_ns,
                        .handed_futex = state->handed_futex,
                        .giver_key = state->giver_key,
                        .giver_handed_ns = state->giver_handed_ns,
                        .futex = futex_of(task)};
  submit_sample(&slot, record, state, false);
  return 0;
}

/* The first waiter to get a lock may have waited too briefly for a stack, and then this is all that
 * leads from the later ones to the holder. */
static __always_inline void note_hand_over(struct task_struct* task, struct thread_state* woken) {
  enum { AT_ONCE_NS = 1000 * 1000 };
  __u64 futex = futex_of(task);
  if (!futex) return;
  woken->handed_ns = woken->woken_ns;
  woken->handed_futex = futex;
  woken->giver_key = 0;
  struct thread_state* giver = find_profiled_thread(task);
  if (!giver) return;
  bool passes_on = woken->woken_ns - giver->handed_ns < AT_ONCE_NS;
  woken->giver_key = passes_on ? giver->giver_key : giver->key;
  woken->giver_handed_ns = passes_on ? giver->giver_handed_ns : giver->handed_ns;
}

/* Runs in the waker, before the thread that it wakes can run. */
SEC("tp_btf/sched_waking")
int on_waking(__u64* arguments) {
  struct task_struct* target = (struct task_struct*)arguments[0];
  struct thread_state* woken = find_profiled_thread(target);
  if (!woken || !woken->off_since_ns || woken->preempted || woken->woken_ns) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  if (throttles_whole_queues()) begin_queueing(target, woken);
  woken->woken_ns = bpf_ktime_get_ns();
  note_hand_over(task, woken);
  woken->picked_ns = pick_wait(target, woken, expected_blocked_ns(woken));
  woken->waker = WAKER_UNKNOWN;
  if (!woken->picked_ns || controls.stopped) return 0;

  enum waker_kind waker = find_waker(arguments, task);
  struct thread_state* state = waker == WAKER_THREAD ? find_profiled_thread(task) : NULL;
  if (state && may_take_stack(task, state)) {
    woken->waker = WAKER_THREAD;
    return emit_wake(arguments, task, state, woken);
  }
  if (waker == WAKER_THREAD) waker = WAKER_OUTSIDE;
  /* Drivers finish requests in ways of their own, also in the kernel's workers. */
  bool is_for_driver = waker == WAKER_INTERRUPT || (waker == WAKER_OUTSIDE && !task->mm);
  woken->waker = is_for_driver && (woken->wait_flags & FLAG_IO_WAIT) ? WAKER_DISK : waker;
  return 0;
}
