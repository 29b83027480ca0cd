/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Reads a target's memory, from its own context or from the sweep's. */
#pragma once

#include "bpf/globals.h"

struct user_memory {
  struct task_struct* task;
  bool is_current; /* A constant in each program: only the sweep may call the helper that sleeps. */
};

/* Fills `out` with zeros if the read fails. */
static __always_inline void read_user(struct user_memory memory, void* out, __u32 bytes,
                                      __u64 address) {
  if (memory.is_current) {
    bpf_probe_read_user(out, bytes, (void*)address);
  } else {
    bpf_copy_from_user_task(out, bytes, (void*)address, memory.task, 0);
  }
}

static __always_inline __u64 read_user_word(struct user_memory memory, __u64 address) {
  __u64 word = 0;
  /* A fault costs ten times as much as a read, so skip what cannot be a pointer. */
  if (address >= 4096 && address % 8 == 0) read_user(memory, &word, sizeof(word), address);
  return word;
}
