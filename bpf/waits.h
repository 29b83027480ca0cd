/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Times each wait exactly, and picks the ones whose stack is taken. */
#pragma once

#include "bpf/stalls.h"
#include "bpf/throttle.h"

enum {
  WAIT_UNIT_NS = 16, /* Lets the picker's 31 bits hold half a minute. */
  /* A thread stays blocked for about this long after its wake-up, until a CPU has taken it. */
  WAKE_LATENCY_NS = 4000,
};

static __always_inline __u16 stopped_flag(struct task_struct* task) {
  bool stopped = task->__state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN);
  /* The freezer of cgroup version 2 has no state of its own. */
  if (bpf_core_field_exists(task->frozen)) stopped |= BPF_CORE_READ_BITFIELD_PROBED(task, frozen);
  return stopped ? FLAG_STOPPED : 0;
}

static __u32 last_wait_ticket;

static __always_inline __u32 issue_wait_ticket(struct thread_state* state) {
  __u32 ticket = ++last_wait_ticket ?: ++last_wait_ticket;
  wait_tickets[ticket % WAIT_TICKETS] = ticket;
  /* The exchange is a full barrier: either the thread sees its ticket, or we see it run. */
  __sync_lock_test_and_set(&state->wait_ticket, ticket);
  return ticket;
}

/* Call this before the thread can touch its stack again. */
static __always_inline void void_wait_ticket(struct thread_state* state) {
  __u32 ticket = state->wait_ticket;
  if (!ticket) return;
  state->wait_ticket = 0;
  if (wait_tickets[ticket % WAIT_TICKETS] == ticket) wait_tickets[ticket % WAIT_TICKETS] = 0;
}

static __always_inline void begin_wait(struct task_struct* task, struct thread_state* state,
                                       bool preempted, __u64 now_ns) {
  unsigned int run_state = task->__state;
  state->preempted = preempted || run_state == TASK_RUNNING;
  state->wait_flags = stopped_flag(task);
  if ((run_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE) {
    state->wait_flags =
        FLAG_UNINTERRUPTIBLE | (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? FLAG_IO_WAIT : 0);
  }
  state->queue = 0;
  /* Its wake-up may come before it has left the CPU, and then goes unseen. */
  if (state->preempted || throttles_whole_queues()) begin_queueing(task, state);
  state->resumed_ns = 0;
  state->off_since_ns = now_ns;
}

/* The scheduler's own run_delay tells how much of the wait was spent in a run queue. */
static __always_inline struct wait_times end_wait(struct task_struct* task,
                                                  struct thread_state* state, __u64 end_ns) {
  __u64 length_ns = end_ns > state->off_since_ns ? end_ns - state->off_since_ns : 0;
  __u64 delay_ns = run_delay_ns(task);
  struct wait_times wait = {};
  wait.runqueue_ns =
      state->preempted ? length_ns : min_u64(length_ns, delay_ns - state->run_delay_seen_ns);
  wait.blocked_ns = length_ns - wait.runqueue_ns;
  wait.throttled_ns = find_throttled_ns(task, state, wait.runqueue_ns);
  wait.quota_millicores = state->quota_millicores;
  state->run_delay_seen_ns = delay_ns;

  state->version++;
  barrier();
  state->blocked_ns += wait.blocked_ns;
  state->runqueue_ns += wait.runqueue_ns;
  state->throttled_ns += wait.throttled_ns;
  state->off_since_ns = state->woken_ns = 0;
  barrier();
  state->version++;
  return wait;
}

/* The time that this part of a wait would stand for; 0 if its stack is not to be taken. */
static __always_inline __u64 pick_wait(struct task_struct* task, struct thread_state* state,
                                       __u64 length_ns) {
  __u64 threshold_ns = controls.wait_threshold_ns;
  if (length_ns >= threshold_ns) return length_ns;
  if (length_ns >= LONG_WAIT_NS && may_be_stall(task, state)) return length_ns;
  return pick(&state->waits, length_ns / WAIT_UNIT_NS, threshold_ns / WAIT_UNIT_NS) * WAIT_UNIT_NS;
}

static __always_inline __u64 expected_blocked_ns(struct thread_state* state) {
  return state->woken_ns - state->off_since_ns + WAKE_LATENCY_NS;
}

/* The blocked part is picked at the wake-up, while the waker's stack is there to be taken, and so
 * by an expected length. This corrects for the true one, and picks the runnable part. */
static __always_inline __u64 weigh_wait(struct task_struct* task, struct thread_state* state,
                                        struct wait_times wait, __u64 expected_ns,
                                        struct wait_end* end) {
  if (end->woken_ns) {
    enum { ONE = 1024 };
    end->blocked_weight_ns =
        state->picked_ns ? state->picked_ns * ONE / expected_ns * wait.blocked_ns / ONE : 0;
  } else {
    end->blocked_weight_ns = pick_wait(task, state, wait.blocked_ns);
  }
  /* A long wait gets a stack anyway. */
  bool is_whole = end->blocked_weight_ns && end->blocked_weight_ns == wait.blocked_ns;
  return end->blocked_weight_ns +
         (is_whole ? wait.runqueue_ns : pick_wait(task, state, wait.runqueue_ns));
}

/* These two fill the current thread's `last_wait`. Inlined, each of their many branches would take
 * the verifier of Linux 6.1 through the taking of a stack; as one, they would need more than the
 * 512 bytes of stack that they share with their caller. The first returns the second's argument. */
__noinline __u64 end_own_wait(struct thread_state* state) {
  if (!state) return 0;
  struct ended_wait* wait = &state->last_wait;
  wait->end.woken_ns = state->woken_ns;
  wait->end.waker = state->woken_ns ? state->waker : WAKER_UNKNOWN;
  __u64 expected_ns = expected_blocked_ns(state);
  wait->times =
      end_wait(bpf_get_current_task_btf(), state, state->resumed_ns ?: bpf_ktime_get_ns());
  return expected_ns;
}

__noinline int weigh_own_wait(struct thread_state* state, __u64 expected_ns) {
  if (!state) return 0;
  struct ended_wait* wait = &state->last_wait;
  wait->weight_ns =
      weigh_wait(bpf_get_current_task_btf(), state, wait->times, expected_ns, &wait->end);
  return 0;
}

static __always_inline __u64 cpu_time_ns(struct task_struct* task, struct thread_state* state) {
  __u64 clock_ns = task->se.sum_exec_runtime;
  return clock_ns - min_u64(clock_ns, state->cpu_before_ns);
}

/* The clock of a running thread advances only at ticks and switches. What it has yet to add is the
 * part of the thread's life that is neither on it nor waiting. */
static __always_inline __u64 clock_lag_ns(struct task_struct* task, struct thread_state* state) {
  if (!settings.track_waits || state->off_since_ns) return 0;
  __u64 known_ns = cpu_time_ns(task, state) + state->blocked_ns + state->runqueue_ns;
  __u64 lived_ns = bpf_ktime_get_ns() - state->tracked_since_ns;
  return min_u64(lived_ns - min_u64(lived_ns, known_ns), settings.scheduler_tick_ns);
}

/* Reads the totals of a thread that may be waking on another CPU, and the wait that it is in. */
static __always_inline struct wait_times read_totals(struct task_struct* task,
                                                     struct thread_state* state, __u64 now_ns,
                                                     struct thread_totals* totals) {
  __u64 off_since_ns = 0;
  __u64 woken_ns = 0;
  for (int attempt = 0; attempt < 4; attempt++) {
    __u16 version = state->version;
    barrier();
    off_since_ns = state->off_since_ns;
    woken_ns = state->woken_ns;
    totals->blocked_ns = state->blocked_ns;
    totals->runqueue_ns = state->runqueue_ns;
    totals->throttled_ns = state->throttled_ns;
    barrier();
    if (version % 2 == 0 && version == state->version) break;
  }
  totals->blocked_unseen_ns = state->blocked_unseen_ns;
  totals->cpu_ns = cpu_time_ns(task, state);

  struct wait_times wait = {.quota_millicores = state->quota_millicores};
  __u64 end_ns = state->resumed_ns ?: now_ns;
  if (!off_since_ns || off_since_ns > end_ns) return wait;
  __u64 runnable_since_ns = state->preempted ? off_since_ns : min_u64(woken_ns ?: end_ns, end_ns);
  wait.runqueue_ns = min_u64(end_ns - runnable_since_ns, end_ns - off_since_ns);
  wait.blocked_ns = end_ns - off_since_ns - wait.runqueue_ns;
  wait.throttled_ns = find_throttled_ns(task, state, wait.runqueue_ns);
  wait.quota_millicores = state->quota_millicores;
  totals->throttled_ns += wait.throttled_ns;
  totals->blocked_ns += wait.blocked_ns;
  totals->runqueue_ns += wait.runqueue_ns;
  return wait;
}
