/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Decides which tasks are profiled. */
#pragma once

#include "bpf/globals.h"

enum { MAX_PID_LEVELS = 33, MAX_HIERARCHIES = 24, MAX_CGROUP_DEPTH = 32 };

/* Maps a pid to its process's start time, which is filled in at first sight so that a later owner
 * of the number is not mistaken for the target. */
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, MAX_TARGET_PIDS);
  __type(key, __u32);
  __type(value, __u64);
} target_pids SEC(".maps");

static __always_inline struct upid* number_at_level(struct pid* pid, __u32 level) {
  return (struct upid*)((char*)pid + bpf_core_field_offset(struct pid, numbers) +
                        (__u64)level * bpf_core_type_size(struct upid));
}

struct pid_search {
  struct pid* pid;
  __u32 found;
};

static long match_pid_level(__u32 level, struct pid_search* search) {
  struct upid* number = number_at_level(search->pid, level);
  if (BPF_CORE_READ(number, ns, ns.inum) != settings.pid_namespace_inode) return 0;
  search->found = BPF_CORE_READ(number, nr);
  return 1;
}

/* The task's id in the profiler's PID namespace, or 0 if it is outside. The kernel's own helper
 * fails for tasks in nested namespaces. */
static __always_inline __u32 visible_id(struct task_struct* task) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  struct pid_search search = {.pid = pid};
  bpf_loop(min_u64(BPF_CORE_READ(pid, level) + 1, MAX_PID_LEVELS), match_pid_level, &search, 0);
  return search.found;
}

static __always_inline __u32 innermost_id(struct task_struct* task) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  struct upid* number = number_at_level(pid, BPF_CORE_READ(pid, level));
  return BPF_CORE_READ(number, nr);
}

/* Follows the task's list of cgroups, since only that covers version 2 and every kind of version 1
 * hierarchy. */
static __always_inline struct cgroup* cgroup_in_target_hierarchy(struct task_struct* task) {
  struct list_head* head = (struct list_head*)((char*)BPF_CORE_READ(task, cgroups) +
                                               bpf_core_field_offset(struct css_set, cgrp_links));
  struct list_head* node = head;
  for (int i = 0; i < MAX_HIERARCHIES; i++) {
    node = BPF_CORE_READ(node, next);
    if (node == head) break;
    struct cgrp_cset_link* link =
        (void*)((char*)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link));
    struct cgroup* cgroup = BPF_CORE_READ(link, cgrp);
    if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == settings.cgroup_hierarchy)
      return cgroup;
  }
  return NULL;
}

static __always_inline bool in_target_cgroup(struct task_struct* task) {
  struct cgroup* cgroup = cgroup_in_target_hierarchy(task);
  for (int i = 0; i < MAX_CGROUP_DEPTH && cgroup; i++) {
    if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id) return true;
    cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
  }
  return false;
}

static __always_inline bool is_listed_process(struct task_struct* task) {
  struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  __u32 pid = visible_id(leader);
  __u64* start_ns = bpf_map_lookup_elem(&target_pids, &pid);
  if (!start_ns) return false;
  if (!*start_ns) *start_ns = BPF_CORE_READ(leader, start_time);
  return *start_ns == BPF_CORE_READ(leader, start_time);
}

/* Whether the target names this task. Tracking it also takes a pid in our namespace. */
static __always_inline bool is_selected(struct task_struct* task) {
  switch (settings.target) {
    case TARGET_NAMESPACE:
      return true;
    case TARGET_PIDS:
      return is_listed_process(task);
    case TARGET_CGROUP:
      return in_target_cgroup(task);
    default:
      return false;
  }
}

static __always_inline bool follows_children(void) {
  return settings.target == TARGET_PIDS || settings.target == TARGET_COMMAND ||
         settings.target == TARGET_SHARED;
}
