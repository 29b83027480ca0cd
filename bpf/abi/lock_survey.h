/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The agent's question about a mapped file, and the answers of on_lock_survey. */
#pragma once

#include "bpf/abi/record.h"

enum { MAX_TREE_HEIGHT = 64 };

struct lock_survey {
  __u64 address; /* Where the process maps the file. */
  __u32 pid;
  /* The rest is the program's own, and starts as zeros. */
  __u32 has_found_process;
  __u32 locks_reported;
  __u32 pending_count;
  __u64 pending[MAX_TREE_HEIGHT]; /* Nodes of the tree of the file's mappings. */
};
ABI_ASSERT_SIZE(struct lock_survey, 536);

enum lock_finding_kind {
  FOUND_FILE,          /* `address` is the inode's, and `detail` its file system's magic number. */
  FOUND_PROCESS_BUSY,  /* Its memory map is locked, so the file could not be looked up. */
  FOUND_LOCKED_MAPPER, /* A process that maps the file has the locked memory map at `address`. */
  FOUND_LOCKED_THREAD, /* So has any thread, which is in the system call `detail`. */
  FOUND_TOO_MANY,      /* Not all mappings of the file were looked at. */
};

struct lock_finding {
  __u32 kind;
  __u32 detail;
  __u64 address;
};
ABI_ASSERT_SIZE(struct lock_finding, 16);
