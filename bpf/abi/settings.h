/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the agent tells the kernel programs, and what they count. */
#pragma once

#include "bpf/abi/record.h"

enum target_kind {
  TARGET_NAMESPACE,
  TARGET_PIDS,
  TARGET_COMMAND, /* One pid, from its next exec on. */
  TARGET_CGROUP,
  TARGET_SHARED, /* The threads that another session tracks, and their later children. */
};

enum { MAX_TARGET_PIDS = 1024, MAX_EXCLUSIONS = 8192, ALLOCATION_WINDOWS_PER_SECOND = 10 };

/* Fixed when the programs are loaded, so that the verifier removes what is not used. */
struct settings {
  __u64 cgroup_id;
  __u64 wakeup_bytes; /* The agent is woken when the ring holds this much. */
  __u64 scheduler_tick_ns;
  __u32 cgroup_hierarchy;
  __u32 pid_namespace_inode;
  __u32 target;
  __u16 track_waits;
  __u16 resume_hook_is_late; /* It does not run in the scheduler, and not after each wait. */
  __u32 probes_runtimes;
  __u32 allocations_per_window;
  __u32 selects_processes; /* The agent may exclude some of the target's. */
  __u16 children_inherit_exclusion;
  __u16 reports_cgroups; /* Of processes that may be gone before the agent reads /proc. */
};
ABI_ASSERT_SIZE(struct settings, 56);

/* Kernel code that tells, by being on the stack of a wake-up, on whose behalf that happens. */
enum wake_path_kind { PATH_TIMER, PATH_DISK, PATH_RECEIVE, PATH_LOOPBACK, PATH_INTERRUPT };
enum { MAX_WAKE_PATHS = 32 };

struct wake_path {
  __u64 address;
  __u32 bytes;
  __u32 kind;
};

/* The decision that a process is not to be profiled. It lapses when any of this changes. */
struct exclusion {
  __u64 process_start_ns;
  __u64 exec_count;
  __u64 name[NAME_BYTES / 8];
};
ABI_ASSERT_SIZE(struct exclusion, 32);

/* Each does what the one before does, and more. */
enum sweep_depth {
  SWEEP_TRACKS,  /* Takes up the threads that are not tracked yet. */
  SWEEP_REPORTS, /* Sends a RECORD_CHECKPOINT for each. */
  SWEEP_TAKES_STACKS,
};

/* Changed while the programs run. */
struct controls {
  __u64 wait_threshold_ns; /* Longer waits are all kept; shorter ones are sampled. */
  __u64 tick_weight_ns;    /* A timer that is set again goes on reporting its first period. */
  __u64 sweep_depth;
  __u64 awaits_filter; /* On the processes that were there first. No stack is taken meanwhile. */
  __u64 exits_wake_agent;
  __u64 stopped; /* Only sweeps take samples any more. */
};
ABI_ASSERT_SIZE(struct controls, 48);

struct kernel_losses {
  __u64 cpu_samples;         /* The ring was full. */
  __u64 wait_samples;        /* The ring was filling up, and on-CPU samples come first. */
  __u64 events;              /* Forks, execs and checkpoints for which the ring had no room. */
  __u64 threads;             /* The kernel had no memory to track them. */
  __u64 allocation_samples;  /* The ring was full. */
  __u64 allocations_thinned; /* Over the rate; the samples that were taken stand for them. */
};
ABI_ASSERT_SIZE(struct kernel_losses, 48);
