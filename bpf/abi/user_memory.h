/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Reads a target's memory, for the code that the kernel programs and the agent share. */
#pragma once

#include "bpf/abi/record.h"
#ifdef __bpf__
#include "bpf/kernel_types.h"
#endif

struct user_memory; /* The agent's way in. A program reads the current task, and passes NULL. */

/* Each side defines this. It fills `out` with zeros if the read fails. */
static void read_user(const struct user_memory* memory, void* out, __u32 bytes, __u64 address);

static __always_inline __u64 read_user_word(const struct user_memory* memory, __u64 address) {
  __u64 word = 0;
  /* A fault costs ten times as much as a read, so skip what cannot be a pointer. */
  if (address >= 4096 && address % 8 == 0) read_user(memory, &word, sizeof(word), address);
  return word;
}
