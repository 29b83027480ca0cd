/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The state of each profiled thread. Having state is what makes a thread a target, so every other
 * task costs the frequent hooks one failed lookup. */
#pragma once

#include "bpf/picker.h"
#include "bpf/targets.h"

enum { LONG_WAIT_PLACES = 4 };

struct long_wait {
  __u16 place;
  __u16 second; /* When the thread last waited long there. */
};

struct ended_wait {
  struct wait_times times;
  struct wait_end end;
  __u64 weight_ns;
};

/* With more than 384 bytes, Linux 6.1 allocates 1,024 for each thread in place of 512. */
struct thread_state {
  __u64 key;
  __u64 tracked_since_ns;
  __u64 cpu_before_ns;
  __u32 pid;
  __u32 tid;
  __u32 inner_pid;
  __u32 inner_tid;

  __u64 off_since_ns; /* 0 while the thread runs. */
  __u64 resumed_ns;   /* Set only for a late resume hook. */
  __u64 run_delay_seen_ns;
  __u64 blocked_ns;
  __u64 runqueue_ns;
  __u64 blocked_unseen_ns;
  __u64 throttled_ns;

  __u64 queue;              /* The cfs_rq in which it is runnable; 0 if that is not followed. */
  __u64 queue_throttled_ns; /* What that had counted before. */

  /* The waker sets these, while the thread cannot run. */
  __u64 woken_ns;  /* 0 unless the current wait has had its wake-up. */
  __u64 picked_ns; /* What the wait stood for at that moment. */
  __u64 handed_ns; /* These four as in struct wake. */
  __u64 handed_futex;
  __u64 giver_key;
  __u64 giver_handed_ns;

  struct ended_wait last_wait; /* A program's stack has no room for it beside a sample. */
  struct long_wait long_waits[LONG_WAIT_PLACES];
  struct picker waits;
  struct picker allocations;
  __u32 code_pages; /* Of its process, when it last reported a large library. */

  __u32 swept_at_switches; /* One more than the count of switches at the last ticket. */
  __u32 wait_ticket;
  __u32 quota_millicores; /* The last one that held it back. */

  __u16 version; /* Odd while a wait is being added to the totals. */
  __u16 wait_flags;
  __u8 preempted;
  __u8 exiting;
  __u8 excluded;
  __u8 renamed;
  __u8 allocation_doublings;
  __u8 waker;
};
ABI_ASSERT_SIZE(struct thread_state, 288);

struct thread_map {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct thread_state);
};

struct thread_map thread_states SEC(".maps");
struct thread_map shared_threads SEC(".maps"); /* For TARGET_SHARED: the other's thread_states. */

static __u64 last_thread_key;

static __always_inline struct thread_state* find_thread(struct task_struct* task) {
  struct thread_state* state = bpf_task_storage_get(&thread_states, task, NULL, 0);
  return state && state->key ? state : NULL;
}

static __always_inline bool is_on_cpu(struct task_struct* task) {
  /* The width of this field differs between kernels. */
  return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline __u64 run_delay_ns(struct task_struct* task) {
  return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

static __always_inline void read_ids(struct task_struct* task, struct thread_state* state) {
  struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  state->pid = visible_id(leader);
  state->tid = visible_id(task);
  state->inner_pid = innermost_id(leader);
  state->inner_tid = innermost_id(task);
}

/* Starts the thread's totals from zero. The new key makes it a new thread to the agent. */
static __always_inline void open_account(struct task_struct* task, struct thread_state* state) {
  state->tracked_since_ns = bpf_ktime_get_ns();
  state->cpu_before_ns = task->se.sum_exec_runtime;
  state->run_delay_seen_ns = run_delay_ns(task);
  state->off_since_ns = state->resumed_ns = state->woken_ns = state->swept_at_switches = 0;
  state->blocked_ns = state->runqueue_ns = state->blocked_unseen_ns = state->throttled_ns = 0;
  barrier(); /* The key publishes the state. */
  state->key = __sync_fetch_and_add(&last_thread_key, 1) + 1;
}

/* Never call this under the run queue's lock: allocating there can deadlock older kernels. */
static __always_inline struct thread_state* track_thread(struct task_struct* task) {
  if (!visible_id(task) || (task->flags & PF_EXITING)) return NULL;
  struct thread_state* state =
      bpf_task_storage_get(&thread_states, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (!state) {
    __sync_fetch_and_add(&losses.threads, 1);
    return NULL;
  }
  read_ids(task, state);
  open_account(task, state);
  return state;
}

/* Brings the task's tracking in line with the target, which a move between cgroups can change. */
static __always_inline struct thread_state* review_thread(struct task_struct* task) {
  struct thread_state* state = find_thread(task);
  if (!state && settings.target == TARGET_SHARED) {
    return bpf_task_storage_get(&shared_threads, task, NULL, 0) ? track_thread(task) : NULL;
  }
  if (!state) return is_selected(task) ? track_thread(task) : NULL;
  if (settings.target != TARGET_CGROUP || (task->flags & PF_EXITING) || is_selected(task)) {
    return state;
  }
  bpf_task_storage_delete(&thread_states, task);
  return NULL;
}
