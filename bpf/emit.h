/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Writes records, with or without stacks, into the ring. */
#pragma once

#include "bpf/abi/stack_bounds.h"
#include "bpf/arch/registers.h"
#include "bpf/cgroup_names.h"
#include "bpf/descriptors.h"
#include "bpf/exclusions.h"
#include "bpf/waits.h"

/* The agent sets the size. */
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

enum capture {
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
  record->tracked_since_ns = state->tracked_since_ns;
  record->flags = is_kernel_thread(task) ? FLAG_KERNEL_THREAD : 0;
  record->flags |= state->exiting ? FLAG_EXITING : 0;
  record->flags |= is_excluded(state) ? FLAG_EXCLUDED : 0;
}

#define SECTION_BYTES(type) (sizeof(struct section) + sizeof(type))

/* Appends a section, and gives its content for the caller to fill. `bytes` must be a constant. It
 * fails only if begin_record() was not told to leave room. */
static __always_inline void* add_section(struct bpf_dynptr* slot, struct record* record,
                                         enum section_tag tag, __u32 bytes) {
  struct section* section = bpf_dynptr_data(slot, record->bytes, sizeof(*section) + bytes);
  if (!section) return NULL;
  *section = (struct section){.tag = tag, .bytes = bytes};
  record->bytes += sizeof(*section) + bytes;
  return section + 1;
}

/* For the section that was added last, once its true length is known. */
static __always_inline void resize_section(struct record* record, void* content, __u32 bytes) {
  struct section* section = (struct section*)content - 1;
  record->bytes += bytes - section->bytes;
  section->bytes = bytes;
}

static __always_inline bool add_word(struct bpf_dynptr* slot, struct record* record,
                                     enum section_tag tag, __u64 value) {
  __u64* word = add_section(slot, record, tag, sizeof(*word));
  if (word) *word = value;
  return word;
}

static __always_inline struct user_context* add_user_context(struct bpf_dynptr* slot,
                                                             struct record* record,
                                                             struct task_struct* task,
                                                             const struct saved_registers* regs) {
  struct user_context* context = add_section(slot, record, SECTION_USER_CONTEXT, sizeof(*context));
  if (!context) return NULL;
  store_registers(regs, context->registers);
  context->syscall = syscall_number(regs);
  context->file_mode = 0;
  record->flags |= is_in_compat_syscall(task) ? FLAG_COMPAT_SYSCALL : 0;
  return context;
}

/* For bpf_loop, while the record ends in a stack_copy. The verifier of Linux 6.1 gives up on a
 * plain loop over all the pieces. */
static long copy_piece(__u32 index, struct bpf_dynptr* slot) {
  struct record* record = bpf_dynptr_data(slot, 0, sizeof(*record));
  if (!record) return 1;
  struct stack_copy* copy = bpf_dynptr_data(slot, record->bytes - sizeof(*copy), sizeof(*copy));
  if (!copy) return 1;
  __u64 position = (__u64)index * STACK_PIECE_BYTES;
  void* piece = bpf_dynptr_data(slot, record->bytes + position, STACK_PIECE_BYTES);
  if (!piece) return 1;

  const struct stack_segment* segment = copy->stack.segments;
  if (position >= segment->bytes) position -= segment_pieces(segment++) * STACK_PIECE_BYTES;
  __u64 bytes = segment->bytes - position;
  barrier_var(bytes);
  /* This fails on a page that is swapped out, or that NUMA balancing has made inaccessible. */
  if (bpf_probe_read_user(piece, min_u64(bytes, STACK_PIECE_BYTES),
                          (void*)(segment->address + position))) {
    copy->unreadable[index % MAX_STACK_PIECES / 8] |= 1 << index % 8;
  }
  return 0;
}

static __always_inline __u32 stack_pieces(const struct user_stack* stack) {
  return segment_pieces(&stack->segments[0]) + segment_pieces(&stack->segments[1]);
}

static __always_inline bool add_stack_copy(struct bpf_dynptr* slot, struct record* record,
                                           const struct user_stack* stack) {
  struct stack_copy* copy = add_section(slot, record, SECTION_STACK_COPY, sizeof(*copy));
  if (!copy) return false;
  copy->stack = *stack;
  __builtin_memset(copy->unreadable, 0, sizeof(copy->unreadable));
  __u32 pieces = stack_pieces(stack);
  bpf_loop(pieces, copy_piece, slot, 0);
  resize_section(record, copy, sizeof(*copy) + (__u64)pieces * STACK_PIECE_BYTES);
  return true;
}

static __always_inline bool add_kernel_stack(void* context, struct bpf_dynptr* slot,
                                             struct record* record, struct task_struct* task,
                                             bool is_current) {
  void* frames = add_section(slot, record, SECTION_KERNEL_STACK, KERNEL_STACK_BYTES);
  if (!frames) return false;
  long bytes = is_current ? bpf_get_stack(context, frames, KERNEL_STACK_BYTES, 0)
                          : bpf_get_task_stack(task, frames, KERNEL_STACK_BYTES, 0);
  resize_section(record, frames, bytes > 0 ? bytes : 0);
  return true;
}

/* Every record of a young process says where it is, since any other may be lost. */
static __always_inline __u32 count_cgroup_sections(enum record_kind kind, struct task_struct* task,
                                                   __u64 now_ns) {
  if (!settings.reports_cgroups || kind == RECORD_DEAD) return 0;
  if (kind == RECORD_CHECKPOINT && task->pid != task->tgid) return 0;
  __s64 age_ns = (__s64)(now_ns - task->group_leader->start_time);
  return count_hierarchies_at_age(kind == RECORD_EXEC ? 0 : age_ns);
}

static __always_inline bool add_cgroup(struct bpf_dynptr* slot, struct record* record,
                                       struct task_struct* task, enum hierarchy hierarchy) {
  struct cgroup_names* names = add_section(slot, record, SECTION_CGROUP, sizeof(*names));
  if (!names) return false;
  __u64 set = (__u64)BPF_CORE_READ(task, cgroups);
  __u32 bytes = read_cgroup_names(set, hierarchy, names);
  resize_section(record, names, (bytes + 7) & ~7U);
  return true;
}

static __always_inline __u64 blind_copy_bytes(const struct thread_state* state) {
  __u64 pieces = blind_copy_pieces[state->pid % BLIND_COPY_SLOTS];
  return pieces ? pieces * STACK_PIECE_BYTES : MAX_COPY_BYTES;
}

static long read_mapping_end(struct task_struct* task, struct vm_area_struct* mapping, __u64* end) {
  (void)task;
  *end = mapping->vm_end;
  return 0;
}

/* Most fibers have a mapping each, between guard pages. The lookup fails rather than waits. */
static __always_inline void end_at_mapping(struct task_struct* task, __u64 sp,
                                           struct stack_segment* segment) {
  __u64 end = ~0ULL;
  bpf_find_vma(task, sp, read_mapping_end, &end, 0);
  segment->bytes = min_u64(segment->bytes, end - segment->address);
}

static __always_inline __u32 captured_bytes(__u32 capture, const struct user_stack* stack) {
  __u32 bytes = capture & CAPTURE_KERNEL ? sizeof(struct section) + KERNEL_STACK_BYTES : 0;
  if (!(capture & CAPTURE_USER)) return bytes;
  bytes += SECTION_BYTES(struct user_context);
  if (capture & CAPTURE_OTHER_TASK) return bytes + SECTION_BYTES(struct stack_clues);
  return bytes + SECTION_BYTES(struct stack_copy) + (__u64)stack_pieces(stack) * STACK_PIECE_BYTES;
}

/* Reserves a record in `slot`, adds the stacks, and leaves `room` bytes for the caller's sections.
 * The caller submits the slot, or discards it if this returns NULL. */
static __always_inline struct record* begin_record(void* context, struct bpf_dynptr* slot,
                                                   enum record_kind kind, struct task_struct* task,
                                                   struct thread_state* state, __u32 capture,
                                                   __u32 room) {
  bool is_current = !(capture & CAPTURE_OTHER_TASK);
  bool copies = is_current && (capture & CAPTURE_USER);
  bool has_context = (capture & CAPTURE_USER) && !is_kernel_thread(task);
  struct saved_registers regs = {};
  struct stack_clues clues = {};
  struct user_stack stack = {};
  bool has_user_stack = false;
  if (has_context) {
    read_user_registers(task, &regs);
    read_stack_clues(task, &regs, &clues);
    has_user_stack = !state->exiting && task->mm;
    if (has_user_stack && copies) find_user_stack(NULL, &clues, blind_copy_bytes(state), &stack);
    if (copies && stack.segments[0].is_blind) end_at_mapping(task, clues.sp, &stack.segments[0]);
  }

  /* Read first, so that no record is ahead of one that was sent before its time. */
  __u64 now_ns = bpf_ktime_get_ns();
  __u32 size = sizeof(struct record) + captured_bytes(capture, &stack) + room;
  __u32 cgroups = count_cgroup_sections(kind, task, now_ns);
  size += cgroups * SECTION_BYTES(struct cgroup_names);
  /* The caller needs a slot to discard, so a refusal is a reservation that cannot succeed. */
  if (copies && ring_level() >= RING_IS_FOR_TOTALS) size = ~0U;
  bpf_ringbuf_reserve_dynptr(&ring, size, 0, slot);
  struct record* record = bpf_dynptr_data(slot, 0, sizeof(*record));
  if (!record) return NULL;

  record->kind = kind;
  record->bytes = sizeof(*record);
  record->time_ns = now_ns;
  describe_thread(task, state, record);
  record->flags |= has_user_stack ? FLAG_USER_STACK : 0;
  if (cgroups > 0 && !add_cgroup(slot, record, task, UNIFIED_HIERARCHY)) return NULL;
  if (cgroups > 1 && !add_cgroup(slot, record, task, MEMORY_HIERARCHY)) return NULL;
  if (has_context) {
    struct user_context* user = add_user_context(slot, record, task, &regs);
    if (!user) return NULL;
    if (kind != RECORD_ON_CPU) {
      user->file_mode =
          mode_of_descriptor((__u64)BPF_CORE_READ(task, files), first_syscall_argument(&regs));
    }
  }
  if ((capture & CAPTURE_KERNEL) && !add_kernel_stack(context, slot, record, task, is_current)) {
    return NULL;
  }
  if (copies && !add_stack_copy(slot, record, &stack)) return NULL;
  if (!is_current) {
    struct stack_clues* out = add_section(slot, record, SECTION_STACK_CLUES, sizeof(*out));
    if (!out) return NULL;
    *out = clues;
  }
  return record;
}

static __always_inline bool add_wait(struct bpf_dynptr* slot, struct record* record,
                                     struct wait_times wait) {
  struct wait_times* out = add_section(slot, record, SECTION_WAIT, sizeof(*out));
  if (out) *out = wait;
  return out;
}

enum { TOTALS_ROOM = SECTION_BYTES(struct thread_totals) + SECTION_BYTES(struct wait_times) };

/* With the wait that the thread is in. `lag_ns` is CPU time that its clock has yet to show. */
static __always_inline bool add_totals(struct bpf_dynptr* slot, struct record* record,
                                       struct task_struct* task, struct thread_state* state,
                                       __u64 lag_ns) {
  struct thread_totals* totals = add_section(slot, record, SECTION_TOTALS, sizeof(*totals));
  if (!totals) return false;
  struct wait_times wait = read_totals(task, state, record->time_ns, totals);
  totals->cpu_ns += lag_ns;
  return add_wait(slot, record, wait);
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
