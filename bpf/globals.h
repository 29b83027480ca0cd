/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The variables that the agent shares with every program. */
#pragma once

#include "bpf/abi/settings.h"
#include "bpf/kernel_types.h"

const volatile struct settings settings;
volatile struct controls controls;
struct kernel_losses losses;
__u64 samples_taken; /* Whatever becomes of them; the agent must account for each. */

static __always_inline void count_sample(void) { __sync_fetch_and_add(&samples_taken, 1); }

static __always_inline __u64 min_u64(__u64 a, __u64 b) { return a < b ? a : b; }
