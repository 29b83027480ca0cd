/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finds the part of a wait for a CPU in which a quota held the thread back.
 *
 * Each cgroup has a queue on each CPU, and the kernel sums the time for which that is throttled, by
 * the cgroup's own quota or by one above it. A thread's part is what that sum grows by while the
 * thread is runnable there. */
#pragma once

#include "bpf/threads.h"

enum {
  SHORTEST_THROTTLE_NS = 50 * 1000,
  MAX_QUOTA_LEVELS = 16,
  FIRST_FAIR_PRIORITY = 100, /* No quota holds back a real-time thread. */
};

static __always_inline bool has_quotas(void) {
  return bpf_core_field_exists(((struct cfs_rq*)0)->throttle_count);
}

/* Since Linux 6.18, a thread that wakes in a throttled queue runs all the same, and is preempted on
 * its way back to user mode. */
static __always_inline bool throttles_whole_queues(void) {
  return has_quotas() && !bpf_core_field_exists(((struct task_struct*)0)->throttled);
}

/* Before Linux 6.5, the only such sum is in the clock by which the scheduler tracks load. */
static __always_inline bool sums_in_real_time(void) {
  return bpf_core_field_exists(((struct cfs_rq*)0)->throttled_clock_self_time);
}

/* The queue's sum, with the throttling that it is in. Global, so that it is verified only once. */
__noinline __u64 read_throttled_sum_ns(__u64 address) {
  if (!has_quotas()) return 0;
  struct cfs_rq* queue = (struct cfs_rq*)address;
  __u64 sum_ns = sums_in_real_time() ? BPF_CORE_READ(queue, throttled_clock_self_time)
                                     : BPF_CORE_READ(queue, throttled_clock_pelt_time);
  if (!BPF_CORE_READ(queue, throttle_count)) return sum_ns;

  struct rq* cpu = BPF_CORE_READ(queue, rq);
  __u64 clock_ns = BPF_CORE_READ(cpu, clock);
  /* The clocks of an idle CPU stand still. */
  __u64 own_clock_ns = bpf_get_current_task_btf()->se.cfs_rq->rq->clock;
  __u64 lag_ns = own_clock_ns - min_u64(own_clock_ns, clock_ns);
  __u64 since_ns;
  if (sums_in_real_time()) {
    since_ns = BPF_CORE_READ(queue, throttled_clock_self);
    if (!since_ns) return sum_ns; /* No thread has been held back yet. */
  } else {
    since_ns = BPF_CORE_READ(queue, throttled_clock_pelt);
    clock_ns = BPF_CORE_READ(cpu, clock_pelt) - BPF_CORE_READ(cpu, lost_idle_time);
  }
  clock_ns += lag_ns;
  return sum_ns + clock_ns - min_u64(clock_ns, since_ns);
}

/* The lowest quota over the queue, of those that have ever been used up. A pod's containers can use
 * up the pod's quota, though none reaches its own lower one. */
__noinline __u32 find_quota_millicores(__u64 address) {
  if (!has_quotas()) return 0;
  struct task_group* group = BPF_CORE_READ((struct cfs_rq*)address, tg);
  __u64 lowest = ~0ULL;
  for (int level = 0; level < MAX_QUOTA_LEVELS && group; level++) {
    __u64 quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);
    __u64 period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
    struct list_head* held = BPF_CORE_READ(group, cfs_bandwidth.throttled_cfs_rq.next);
    bool holds_now = BPF_CORE_READ(held, next) != held;
    if (quota_ns != ~0ULL && (holds_now || BPF_CORE_READ(group, cfs_bandwidth.throttled_time))) {
      lowest = min_u64(lowest, (quota_ns * 1000 + period_ns / 2) / period_ns);
    }
    group = BPF_CORE_READ(group, parent);
  }
  return lowest == ~0ULL ? 0 : lowest;
}

/* Call this as the thread becomes runnable. It runs at every switch, so it calls no helper unless
 * the queue is throttled. */
static __always_inline void begin_queueing(struct task_struct* task, struct thread_state* state) {
  if (!has_quotas()) return;
  struct cfs_rq* queue = task->se.cfs_rq;
  state->queue = (__u64)queue;
  if (queue->throttle_count) {
    barrier(); /* Read back from the map, the pointer is a number to the verifier. */
    state->queue_throttled_ns = read_throttled_sum_ns(state->queue);
  } else if (sums_in_real_time()) {
    state->queue_throttled_ns = queue->throttled_clock_self_time;
  } else {
    state->queue_throttled_ns = queue->throttled_clock_pelt_time;
  }
}

/* Carries over what the thread's old queue has counted. */
static __always_inline void move_to_queue_of(__u32 cpu, struct thread_state* state) {
  if (!throttles_whole_queues()) return;
  struct cfs_rq* old = (struct cfs_rq*)state->queue;
  struct cfs_rq** queues = BPF_CORE_READ(old, tg, cfs_rq);
  __u64 queue = 0;
  if (bpf_probe_read_kernel(&queue, sizeof(queue), (void*)(queues + cpu))) return;
  state->queue_throttled_ns += read_throttled_sum_ns(queue) - read_throttled_sum_ns(state->queue);
  state->queue = queue;
}

/* Of the time for which the thread has been runnable in its current wait. */
static __always_inline __u64 find_throttled_ns(struct task_struct* task, struct thread_state* state,
                                               __u64 runqueue_ns) {
  if (!has_quotas() || runqueue_ns < SHORTEST_THROTTLE_NS || !state->queue) return 0;
  __s64 grown_ns = (__s64)(read_throttled_sum_ns(state->queue) - state->queue_throttled_ns);
  if (grown_ns <= 0 || task->prio < FIRST_FAIR_PRIORITY) return 0;
  /* If the thread has been moved to another cgroup, the queue may be gone. */
  struct cfs_rq* queue = (struct cfs_rq*)state->queue;
  if (BPF_CORE_READ(queue, tg) != BPF_CORE_READ(task, se.cfs_rq, tg)) return 0;
  state->quota_millicores = find_quota_millicores(state->queue) ?: state->quota_millicores;
  return min_u64(grown_ns, runqueue_ns);
}
