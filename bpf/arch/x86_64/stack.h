/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The red zone and the signal frame of x86-64. */
#pragma once

enum {
  RED_ZONE_BYTES = 128,

  /* The kernel puts the FPU state, 64-byte aligned, on top of an alternate stack, and the signal
   * frame at a fixed distance below it. Only the size of the FPU state varies. */
  FPU_STATE_ALIGNMENT = 64,
  MIN_FPU_STATE_BYTES = 512,
  MAX_FPU_STATE_BYTES = 12288,
  SIGNAL_FRAME_BELOW_FPU_STATE = 456,
  SIGNAL_FRAME_STACK_BASE_OFFSET = 24,
  SIGNAL_FRAME_SP_OFFSET = 168,
};
