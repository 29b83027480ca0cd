/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Writes records, with or without stacks, into the ring. */
#pragma once

#include "bpf/abi/stack_bounds.h"
#include "bpf/arch/registers.h"
#include "bpf/exclusions.h"

/* The agent sets the size. */
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

enum capture {
  CAPTURE_NOTHING = 0,
  CAPTURE_USER = 1 << 0,
  CAPTURE_KERNEL = 1 << 1,
  CAPTURE_BOTH = CAPTURE_USER | CAPTURE_KERNEL,
  CAPTURE_OTHER_TASK = 1 << 2, /* Of its user stack, only the clues are taken. */
};

static __always_inline __u64 ring_used_bytes(void) {
  return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* How full the ring is, in sixteenths. */
static __always_inline __u64 ring_level(void) {
  return ring_used_bytes() * 16 / bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE);
}

enum {
  RING_IS_FILLING = 8,     /* From here on, samples give way. */
  RING_IS_FOR_TOTALS = 14, /* The rest is kept for records without a user stack. */
};

static __always_inline void read_user(const struct user_memory* memory, void* out, __u32 bytes,
                                      __u64 address) {
  (void)memory;
  bpf_probe_read_user(out, bytes, (void*)address);
}

/* A wake-up costs the agent more than a sample does, so it mostly drains on a timer. */
static __always_inline void submit(struct bpf_dynptr* slot, bool urgent) {
  bool wake = urgent || ring_used_bytes() >= settings.wakeup_bytes;
  bpf_ringbuf_submit_dynptr(slot, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline bool is_kernel_thread(struct task_struct* task) {
  return task->flags & (PF_KTHREAD | PF_IO_WORKER);
}

static __always_inline void describe_thread(struct task_struct* task, struct thread_state* state,
                                            struct record* record) {
  struct task_struct* leader = task->group_leader;
  struct thread_identity* who = &record->who;
  who->thread_key = state->key;
  who->process_start_ns = leader->start_time;
  who->exec_count = task->self_exec_id;
  who->pid = state->pid;
  who->tid = state->tid;
  who->inner_pid = state->inner_pid;
  who->inner_tid = state->inner_tid;
  who->code_pages = BPF_CORE_READ(task, mm, exec_vm);
  bpf_core_read(who->thread_name, NAME_BYTES, &task->comm);
  bpf_core_read(who->process_name, NAME_BYTES, &leader->comm);
  record->totals.tracked_since_ns = state->tracked_since_ns;
  record->flags = is_kernel_thread(task) ? FLAG_KERNEL_THREAD : 0;
  record->flags |= state->exiting ? FLAG_EXITING : 0;
  record->flags |= is_excluded(state) ? FLAG_EXCLUDED : 0;
}

static __always_inline __u16 mode_of_descriptor(struct task_struct* task, __u64 fd) {
  struct fdtable* table = BPF_CORE_READ(task, files, fdt);
  if (fd >= BPF_CORE_READ(table, max_fds)) return 0;
  struct file* file = NULL;
  bpf_probe_read_kernel((void*)&file, sizeof(__u64), (void*)(BPF_CORE_READ(table, fd) + fd));
  return BPF_CORE_READ(file, f_inode, i_mode);
}

/* For bpf_loop. The verifier of Linux 6.1 gives up on a plain loop over all the pieces. */
static long copy_piece(__u32 index, struct bpf_dynptr* slot) {
  struct record* record = bpf_dynptr_data(slot, 0, sizeof(*record));
  if (!record) return 1;
  __u64 position = (__u64)index * STACK_PIECE_BYTES;
  __u64 offset = sizeof(*record) + (record->flags & FLAG_KERNEL_STACK ? KERNEL_STACK_BYTES : 0);
  void* piece = bpf_dynptr_data(slot, offset + position, STACK_PIECE_BYTES);
  if (!piece) return 1;

  const struct stack_segment* segment = record->stack.segments;
  if (position >= segment->bytes) position -= segment_pieces(segment++) * STACK_PIECE_BYTES;
  __u64 bytes = segment->bytes - position;
  barrier_var(bytes);
  /* This fails on a page that is swapped out, or that NUMA balancing has made inaccessible. */
  if (bpf_probe_read_user(piece, min_u64(bytes, STACK_PIECE_BYTES),
                          (void*)(segment->address + position))) {
    record->unreadable[index % MAX_STACK_PIECES / 8] |= 1 << index % 8;
  }
  return 0;
}

static __always_inline __u64 blind_copy_bytes(const struct thread_state* state) {
  __u64 pieces = blind_copy_pieces[state->pid % BLIND_COPY_SLOTS];
  return pieces ? pieces * STACK_PIECE_BYTES : MAX_COPY_BYTES;
}

/* Reserves a record in `slot` and fills in all but what is particular to its kind. The caller
 * submits the slot, or discards it if this returns NULL. */
static __always_inline struct record* begin_record(void* context, struct bpf_dynptr* slot,
                                                   enum record_kind kind, struct task_struct* task,
                                                   struct thread_state* state, __u32 capture) {
  bool is_current = !(capture & CAPTURE_OTHER_TASK);
  bool copies = is_current && (capture & CAPTURE_USER);
  struct saved_registers regs = {.orig_ax = -1};
  struct stack_clues clues = {};
  struct user_stack stack = {};
  bool has_user_stack = false;
  if ((capture & CAPTURE_USER) && !is_kernel_thread(task)) {
    read_user_registers(task, &regs);
    read_stack_clues(task, &regs, &clues);
    has_user_stack = !state->exiting && task->mm;
    if (has_user_stack && copies) find_user_stack(NULL, &clues, blind_copy_bytes(state), &stack);
  }

  __u32 pieces = segment_pieces(&stack.segments[0]) + segment_pieces(&stack.segments[1]);
  __u32 size = sizeof(struct record) + (capture & CAPTURE_KERNEL ? KERNEL_STACK_BYTES : 0) +
               pieces * STACK_PIECE_BYTES;
  /* The caller needs a slot to discard, so a refusal is a reservation that cannot succeed. */
  if (copies && ring_level() >= RING_IS_FOR_TOTALS) size = ~0U;
  /* Read first, so that no record is ahead of one that was sent before its time. */
  __u64 now_ns = bpf_ktime_get_ns();
  bpf_ringbuf_reserve_dynptr(&ring, size, 0, slot);
  struct record* record = bpf_dynptr_data(slot, 0, sizeof(*record));
  if (!record) return NULL;

  __builtin_memset(record, 0, sizeof(*record));
  record->kind = kind;
  record->time_ns = now_ns;
  record->syscall = -1;
  describe_thread(task, state, record);
  if (capture & CAPTURE_USER) {
    store_registers(task, &regs, record);
    record->flags |= has_user_stack ? FLAG_USER_STACK : 0;
    record->stack = stack;
    if (!is_current) record->clues = clues;
    if (kind != RECORD_ON_CPU) {
      record->file_mode = mode_of_descriptor(task, first_syscall_argument(&regs));
    }
  }
  void* frames = bpf_dynptr_data(slot, sizeof(*record), KERNEL_STACK_BYTES);
  if ((capture & CAPTURE_KERNEL) && frames) {
    long bytes = is_current ? bpf_get_stack(context, frames, KERNEL_STACK_BYTES, 0)
                            : bpf_get_task_stack(task, frames, KERNEL_STACK_BYTES, 0);
    record->kernel_frames = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
    record->flags |= FLAG_KERNEL_STACK;
  }
  if (copies) bpf_loop(pieces, copy_piece, slot, 0);
  return record;
}

/* The kernel keeps 15 bytes of a name. The rest must be read before the thread changes it again. */
static __always_inline void submit_sample(struct bpf_dynptr* slot, struct record* record,
                                          struct thread_state* state, bool urgent) {
  if (state->renamed) {
    state->renamed = false;
    record->flags |= FLAG_RENAMED;
    urgent = urgent || record->who.thread_name[NAME_BYTES - 2];
  }
  submit(slot, urgent);
}

static __always_inline int give_up(struct bpf_dynptr* slot, __u64* loss_counter) {
  bpf_ringbuf_discard_dynptr(slot, BPF_RB_FORCE_WAKEUP);
  __sync_fetch_and_add(loss_counter, 1);
  return 0;
}
