/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Reads the names of a task's cgroups, which say what pod it is in. */
#pragma once

#include "bpf/targets.h"

enum hierarchy { UNIFIED_HIERARCHY, MEMORY_HIERARCHY, HIERARCHIES };

enum {
  CGROUP_NAME_BYTES = 160, /* The longest that a runtime makes has 150. */
  CGROUP_NAMES_BYTES = 512,
  CGROUP_LEVELS = 16,
};

/* By level, the root of the agent's cgroup namespace and all above it. /proc hides their names, and
 * so must we: where the node is itself a pod, they would make all its processes that pod's. */
static __u64 own_cgroups[HIERARCHIES][CGROUP_LEVELS];

/* Null for the memory hierarchy, unless that is one of version 1. */
static __always_inline struct cgroup* cgroup_in(struct css_set* set, enum hierarchy hierarchy) {
  if (hierarchy == UNIFIED_HIERARCHY) return BPF_CORE_READ(set, dfl_cgrp);
  if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id)) return NULL;
  __u64 index = bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id);
  struct cgroup_subsys_state* memory = NULL;
  bpf_probe_read_kernel(
      (void*)&memory, sizeof(__u64),
      (char*)set + bpf_core_field_offset(struct css_set, subsys) + index * sizeof(__u64));
  struct cgroup* cgroup = BPF_CORE_READ(memory, cgroup);
  return BPF_CORE_READ(cgroup, root, hierarchy_id) ? cgroup : NULL;
}

static __always_inline bool knows_own_cgroups(void) { return own_cgroups[UNIFIED_HIERARCHY][0]; }

static __always_inline void note_own_cgroups_in(enum hierarchy hierarchy) {
  struct task_struct* agent = bpf_get_current_task_btf();
  struct cgroup* cgroup = cgroup_in(BPF_CORE_READ(agent, nsproxy, cgroup_ns, root_cset), hierarchy);
  for (int i = 0; i < MAX_CGROUP_DEPTH && cgroup; i++) {
    __u64 level = BPF_CORE_READ(cgroup, level);
    if (level < CGROUP_LEVELS) own_cgroups[hierarchy][level] = (__u64)cgroup;
    cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
  }
}

/* Call this on one of the agent's threads. */
static __always_inline void note_own_cgroups(void) {
  if (!settings.reports_cgroups || knows_own_cgroups()) return;
  note_own_cgroups_in(MEMORY_HIERARCHY);
  note_own_cgroups_in(UNIFIED_HIERARCHY);
}

/* How many hierarchies a process of this age reports. As a global function, its result is unknown
 * to the verifier, which would otherwise check the rest of the program once for each value. */
__noinline int count_hierarchies_at_age(__s64 age_ns) {
  const __s64 young_ns = 10LL * 1000 * 1000 * 1000;
  if (age_ns >= young_ns || !knows_own_cgroups()) return 0;
  return own_cgroups[MEMORY_HIERARCHY][0] ? 2 : 1;
}

struct cgroup_names {
  char text[CGROUP_NAMES_BYTES];
};

/* Fills `names` as SECTION_CGROUP says, from the css_set at `set`. Returns the bytes used, or 0 if
 * they do not all fit: the outermost names are those that count.
 * A global function is verified only once. Inlined, Linux 6.1 follows each way out of the loop to
 * the program's end, and gives up. */
__noinline int read_cgroup_names(__u64 set, __u64 hierarchy, struct cgroup_names* names) {
  if (!settings.reports_cgroups || !names) return 0;
  hierarchy %= HIERARCHIES;
  struct cgroup* cgroup = cgroup_in((struct css_set*)set, hierarchy);
  __u64 used = 0;
  for (int i = 0; i < CGROUP_LEVELS; i++) {
    if (used > CGROUP_NAMES_BYTES - CGROUP_NAME_BYTES) return 0;
    __u64 level = BPF_CORE_READ(cgroup, level);
    if (level >= CGROUP_LEVELS) return 0;
    if (own_cgroups[hierarchy][level] == (__u64)cgroup) {
      names->text[used] = 0;
      return (int)used + 1;
    }
    long bytes = bpf_probe_read_kernel_str(names->text + used, CGROUP_NAME_BYTES,
                                           BPF_CORE_READ(cgroup, kn, name));
    if (bytes <= 0) return 0;
    used += bytes;
    cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
  }
  return 0;
}
