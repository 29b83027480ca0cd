/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the kernel programs send to the agent. */
#pragma once

#include <linux/types.h>

#include "bpf/arch/abi.h"

#ifdef __cplusplus
#define ABI_ASSERT_SIZE(type, size) static_assert(sizeof(type) == (size))
#else
#define ABI_ASSERT_SIZE(type, size) _Static_assert(sizeof(type) == (size), "layout changed")
#endif

static inline __u64 min_u64(__u64 a, __u64 b) { return a < b ? a : b; }

enum {
  NAME_BYTES = 16,
  KERNEL_STACK_BYTES = 127 * 8,
  /* Stacks are copied in aligned pieces, so that a page that is not resident spoils only itself. */
  STACK_PIECE_BYTES = 1024,
  MAX_STACK_PIECES = 256,
  MAX_COPY_BYTES = MAX_STACK_PIECES * STACK_PIECE_BYTES,
  MAX_RECORD_BYTES = MAX_COPY_BYTES + 4000, /* The agent reads no further. */
  /* More than the checkpoints that a sweep sends before the agent reads them. */
  WAIT_TICKETS = 8192,
  BLIND_COPY_SLOTS = 1024,
};

enum record_kind {
  RECORD_ON_CPU = 1,
  RECORD_WAIT,          /* A wait has ended. */
  RECORD_CHECKPOINT,    /* A sweep saw the thread: its totals, and the wait that it is in. */
  RECORD_EXIT,          /* The thread's totals as it begins to exit. */
  RECORD_DEAD,          /* Its totals in the end. The identity of its process is not reliable. */
  RECORD_FORK,          /* A new process, not a new thread. */
  RECORD_EXEC,          /* With the totals, which so far belong to the old program. */
  RECORD_EXITING,       /* The stack just before exit or exec takes the address space away. */
  RECORD_LARGE_LIBRARY, /* The process may have loaded a runtime. */
  RECORD_PAUSE_POINT,   /* From a uprobe, with registers but no stack. */
  RECORD_ALLOCATION,
  RECORD_WAKE, /* The thread wakes another, whose RECORD_WAIT will follow. */
};

enum record_flag {
  FLAG_USER_STACK = 1 << 0, /* The registers are valid, and lead to a stack. */
  FLAG_KERNEL_THREAD = 1 << 1,
  FLAG_EXITING = 1 << 2,    /* The thread's last RECORD_EXITING stands for its user stack. */
  FLAG_SAME_STACK = 1 << 3, /* The thread has not run since its last checkpoint with a ticket. */
  FLAG_COMPAT_SYSCALL = 1 << 4,
  FLAG_UNINTERRUPTIBLE = 1 << 5,
  FLAG_IO_WAIT = 1 << 6,
  FLAG_EXCLUDED = 1 << 7,     /* Sent only so that the agent can filter the process again. */
  FLAG_STOPPED = 1 << 8,      /* By a signal, a debugger or the freezer. */
  FLAG_RENAMED = 1 << 9,      /* Since the thread's last sample. */
  FLAG_LAST_THREAD = 1 << 10, /* A RECORD_EXIT with which the process ends. */
};

struct thread_identity {
  __u64 thread_key; /* Never reused, unlike a tid. */
  /* With the pid, these two tell one program image from every other. */
  __u64 process_start_ns;
  __u32 exec_count;
  __u32 pid; /* pid and tid as the profiler's namespace numbers them. */
  __u32 tid;
  __u32 inner_pid; /* These two as the process's own namespace numbers them. */
  __u32 inner_tid;
  __u32 code_pages; /* Of the process. They change as it maps or unmaps code. */
  char thread_name[NAME_BYTES];
  char process_name[NAME_BYTES];
};

/* Sections follow it. */
struct record {
  __u16 kind;
  __u16 flags;
  __u32 bytes;   /* With its sections. The ring's slot may be longer. */
  __u64 time_ns; /* CLOCK_MONOTONIC. */
  struct thread_identity who;
  __u64 tracked_since_ns;
};
ABI_ASSERT_SIZE(struct record, 96);

/* Each says what its section holds. A record has any of them, in any order. */
enum section_tag {
  SECTION_WEIGHT = 1,   /* __u64: the time, or the bytes, that a sample stands for. */
  SECTION_WAIT,         /* wait_times */
  SECTION_TOTALS,       /* thread_totals */
  SECTION_PARENT,       /* __u64: the pid of the process that forked. */
  SECTION_PROBE,        /* probe_hit */
  SECTION_USER_CONTEXT, /* user_context */
  SECTION_KERNEL_STACK, /* Addresses, leaf first. */
  SECTION_STACK_COPY,   /* stack_copy, and then the pieces of its segments. */
  /* stack_clues. A sweep copies no user stack, since reading another task's memory can block for
   * ever. The agent reads it. */
  SECTION_STACK_CLUES,
  /* __u64, in the first checkpoint of a wait. It tells whether the thread has run since. */
  SECTION_WAIT_TICKET,
  /* The names of the thread's cgroup and of those above it, each with a NUL, and then an empty one.
   * There is a section for each hierarchy that a container's runtime may use. */
  SECTION_CGROUP,
  SECTION_WAIT_END, /* wait_end */
  SECTION_WAKE,     /* wake */
};

struct section {
  __u32 tag;
  __u32 bytes; /* That follow; a multiple of 8. */
};

/* Exact times since tracking began, with the current wait so far. */
struct thread_totals {
  __u64 cpu_ns;
  __u64 blocked_ns;
  __u64 runqueue_ns;
  __u64 blocked_unseen_ns; /* The part of blocked_ns whose stacks found no room in the ring. */
  __u64 throttled_ns;      /* The part of runqueue_ns in which a CPU quota was used up. */
};

/* A wait that ends at the record's time: first blocked, then runnable. */
struct wait_times {
  __u64 blocked_ns;
  __u64 runqueue_ns;
  __u64 throttled_ns;     /* A part of runqueue_ns. */
  __u64 quota_millicores; /* The last quota that held the thread back, in any wait; or 0. */
};

enum waker_kind {
  WAKER_UNKNOWN, /* It was preempted, or woken before it had left the CPU. */
  WAKER_THREAD,  /* A RECORD_WAKE has more. */
  WAKER_TIMER,
  WAKER_NETWORK,
  WAKER_DISK,
  WAKER_INTERRUPT,
  WAKER_OUTSIDE,
};

struct wait_end {
  __u64 blocked_weight_ns; /* Of the sample's weight. The rest is for the runnable part. */
  __u64 woken_ns;
  __u64 waker; /* A waker_kind. */
};

struct wake {
  __u64 thread_key; /* Of the thread that is woken. */
  __u64 woken_ns;
  /* When the waker was itself last woken through a futex, and so may have been handed a lock. */
  __u64 handed_ns;
  __u64 handed_futex;
  /* By which thread, not counting those that passed it on at once, and when that one was handed it.
   */
  __u64 giver_key;
  __u64 giver_handed_ns;
  __u64 futex; /* Of this wake-up, or 0. */
};

struct probe_hit {
  __u64 cookie;  /* The agent's own. Its lowest byte is the DWARF number of a register. */
  __u64 subject; /* An allocation's class; else the word that the first argument points to. */
};

/* Beside the bits of a mode: the file is a connection that a listening socket accepted. */
enum { MODE_ACCEPTED = 1 << 16 };

struct user_context {
  __u64 registers[USER_REGISTER_COUNT]; /* In DWARF's order. */
  __s32 syscall;                        /* Negative outside a system call. */
  __u32 file_mode;                      /* Of the call's first argument, taken as a descriptor. */
};

/* What it takes to find a thread's stacks, besides its memory. */
struct stack_clues {
  __u64 sp;
  __u64 goroutine_register;
  __u64 thread_pointer;
  __u64 main_stack_top;
  __u64 signal_stack;
  __u64 signal_stack_bytes;
};

struct stack_segment {
  __u64 address;  /* A multiple of STACK_PIECE_BYTES. */
  __u64 top;      /* Of the stack, which may lie beyond the copy. */
  __u32 bytes;    /* The record has this many, rounded up to whole pieces. */
  __u32 is_blind; /* The top is unknown, as on a fiber, and `top` is only a limit. */
};

/* Where a goroutine will go on, while its thread works for it on the system stack. Else zeros. */
struct goroutine_context {
  __u64 sp;
  __u64 pc;
};

struct user_stack {
  struct stack_segment segments[2];
  struct goroutine_context goroutine;
};

struct stack_copy {
  struct user_stack stack;
  __u8 unreadable[MAX_STACK_PIECES / 8]; /* A bit for each piece that could not be copied. */
};
ABI_ASSERT_SIZE(struct stack_copy, 96);
