/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The variables that the agent shares with every program. */
#pragma once

#include "bpf/abi/settings.h"
#include "bpf/kernel_types.h"

const volatile struct settings settings;
volatile struct controls controls;
struct kernel_losses losses;
__u64 samples_taken; /* Whatever becomes of them; the agent must account for each. */
/* A ticket stays in its slot until the thread that it was issued for runs again. */
__u32 wait_tickets[WAIT_TICKETS];
/* By pid: how much to copy of a stack whose top is unknown. 0 is as much as a record holds. */
__u8 blind_copy_pieces[BLIND_COPY_SLOTS];

static __always_inline void count_sample(void) { __sync_fetch_and_add(&samples_taken, 1); }
