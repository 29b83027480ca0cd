/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Applies the agent's filter of processes. An excluded thread keeps its state, so that what it
 * starts is still followed, but the frequent hooks leave it after testing one flag. */
#pragma once

#include "bpf/threads.h"

/* By pid. The agent sets the size. An exclusion that is evicted is stored again at the next record.
 */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __type(key, __u32);
  __type(value, struct exclusion);
} exclusions SEC(".maps");

static __always_inline bool is_excluded(const struct thread_state* state) {
  return settings.selects_processes && state->excluded;
}

/* Null for a thread that is excluded, too. */
static __always_inline struct thread_state* find_profiled_thread(struct task_struct* task) {
  struct thread_state* state = find_thread(task);
  return state && !is_excluded(state) ? state : NULL;
}

static __always_inline bool has_exclusion(struct task_struct* task, struct thread_state* state) {
  struct exclusion* exclusion = bpf_map_lookup_elem(&exclusions, &state->pid);
  if (!exclusion) return false;
  struct task_struct* leader = task->group_leader;
  __u64 name[2];
  bpf_core_read(name, sizeof(name), &leader->comm);
  return exclusion->process_start_ns == leader->start_time &&
         exclusion->exec_count == (__u32)task->self_exec_id && exclusion->name[0] == name[0] &&
         exclusion->name[1] == name[1];
}

/* Brings the thread's flag up to date, and returns it. */
static __always_inline bool review_exclusion(struct task_struct* task, struct thread_state* state) {
  if (!settings.selects_processes) return false;
  /* Exit and exec take the exclusion away before they are done. */
  if (state->exiting || (task->flags & PF_EXITING)) return state->excluded;
  bool excluded = has_exclusion(task, state);
  if (state->excluded && !excluded) open_account(task, state);
  state->excluded = excluded;
  return excluded;
}

static __always_inline bool may_take_stack(struct task_struct* task, struct thread_state* state) {
  if (controls.stopped) return false;
  if (!settings.selects_processes) return true;
  return !review_exclusion(task, state) && !controls.awaits_filter;
}

/* A new process has its parent's labels, but for the pid. */
static __always_inline void inherit_exclusion(struct thread_state* parent,
                                              struct task_struct* child,
                                              struct thread_state* state) {
  if (!settings.children_inherit_exclusion || !parent) return;
  struct task_struct* task = bpf_get_current_task_btf();
  struct exclusion* exclusion = bpf_map_lookup_elem(&exclusions, &parent->pid);
  if (!exclusion || exclusion->process_start_ns != task->group_leader->start_time) return;
  struct exclusion inherited = *exclusion;
  inherited.process_start_ns = child->start_time;
  bpf_map_update_elem(&exclusions, &state->pid, &inherited, BPF_ANY);
}

/* Only makes room: an exclusion never fits a later program or a later owner of the pid. */
static __always_inline void drop_exclusion(struct thread_state* state) {
  if (settings.selects_processes) bpf_map_delete_elem(&exclusions, &state->pid);
}
