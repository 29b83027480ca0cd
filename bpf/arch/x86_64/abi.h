/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The constants of x86-64 that the kernel programs and the agent share. */
#pragma once

enum {
  USER_REGISTER_COUNT = 17,
  RED_ZONE_BYTES = 128,
  GO_G_BELOW_THREAD_POINTER = 8, /* Where Go keeps the current goroutine. */
};
