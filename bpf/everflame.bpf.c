/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The programs: one for each point at which the kernel calls us. */
#include "bpf/emit.h"
#include "bpf/lock_survey.h"
#include "bpf/runtime/hotspot.h"
#include "bpf/wakers.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("perf_event")
int on_cpu_tick(struct bpf_perf_event_data* event) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread_state* state =
      settings.target == TARGET_CGROUP ? review_thread(task) : find_thread(task);
  if (!state || !may_take_stack(task, state)) return 0;
  count_sample();
  /* As the ring fills, ever fewer ticks are kept and each weighs more, so that an agent that lags
   * still sees all of the time and not just its beginning. */
  __u64 level = ring_level();
  __u64 halvings = level < RING_IS_FILLING ? 0 : level - RING_IS_FILLING + 1;
  if (halvings && bpf_get_prandom_u32() % (1U << halvings)) {
    __sync_fetch_and_add(&losses.cpu_samples, 1);
    return 0;
  }

  struct bpf_dynptr slot;
  __u32 capture = is_in_kernel(event) ? CAPTURE_BOTH : CAPTURE_USER;
  struct record* record =
      begin_record(event, &slot, RECORD_ON_CPU, task, state, capture, SECTION_BYTES(__u64));
  if (!record || !add_word(&slot, record, SECTION_WEIGHT, controls.tick_weight_ns << halvings)) {
    return give_up(&slot, &losses.cpu_samples);
  }
  submit_sample(&slot, record, state, false);
  return 0;
}

/* At the tracepoint of a thread's exit, its clock lags and its memory has yet to be freed. */
static __always_inline int after_death(void* context, struct task_struct* task,
                                       struct thread_state* state) {
  struct bpf_dynptr slot;
  struct record* record = begin_record(context, &slot, RECORD_DEAD, task, state, 0, TOTALS_ROOM);
  if (!record || !add_totals(&slot, record, task, state, 0)) return give_up(&slot, &losses.events);
  submit(&slot, false);
  return 0;
}

/* For sessions that do not follow switches. It comes later: once the task has been reaped. */
SEC("tp_btf/sched_process_free")
int on_task_free(__u64* arguments) {
  struct task_struct* task = (struct task_struct*)arguments[0];
  struct thread_state* state = find_profiled_thread(task);
  return state ? after_death(arguments, task, state) : 0;
}

SEC("tp_btf/task_rename")
int on_rename(__u64* arguments) {
  struct thread_state* state = find_thread((struct task_struct*)arguments[0]);
  if (state) state->renamed = true;
  return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64* arguments) {
  struct task_struct* previous = (struct task_struct*)arguments[1];
  struct thread_state* state = find_profiled_thread(previous);
  if (state) {
    if (state->off_since_ns && state->resumed_ns) end_wait(previous, state, state->resumed_ns);
    if (previous->__state == TASK_DEAD) {
      after_death(arguments, previous, state);
    } else {
      begin_wait(previous, state, (__u8)arguments[0], bpf_ktime_get_ns());
    }
  }
  if (settings.resume_hook_is_late) {
    state = find_profiled_thread((struct task_struct*)arguments[2]);
    if (!state) return 0;
    void_wait_ticket(state);
    state->resumed_ns = bpf_ktime_get_ns();
  }
  return 0;
}

/* These two are for kernels that throttle whole queues, where it matters which one a thread joins.
 */
SEC("?tp_btf/sched_migrate_task")
int on_migration(__u64* arguments) {
  struct thread_state* state = find_profiled_thread((struct task_struct*)arguments[0]);
  if (state && state->off_since_ns) move_to_queue_of(arguments[1], state);
  return 0;
}

SEC("?tp_btf/sched_wakeup_new")
int on_first_wakeup(__u64* arguments) {
  struct task_struct* task = (struct task_struct*)arguments[0];
  struct thread_state* state = find_profiled_thread(task);
  if (state) begin_queueing(task, state);
  return 0;
}

/* Runs in the thread that waited. Its stack is as it was, and now the wait's length is known. */
static __always_inline int after_wait(void* context, __u32 capture) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread_state* state = find_profiled_thread(task);
  if (!state || !state->off_since_ns) return 0;
  void_wait_ticket(state);
  weigh_own_wait(state, end_own_wait(state));
  const struct ended_wait* wait = &state->last_wait;
  if ((!wait->weight_ns && wait->end.waker != WAKER_THREAD) || !may_take_stack(task, state))
    return 0;
  count_sample();
  if (must_give_way(wait->weight_ns)) {
    __sync_fetch_and_add(&losses.wait_samples, 1);
    return 0;
  }

  struct bpf_dynptr slot;
  struct record* record = begin_record(
      context, &slot, RECORD_WAIT, task, state, capture,
      SECTION_BYTES(wait->times) + SECTION_BYTES(wait->weight_ns) + SECTION_BYTES(wait->end));
  struct wait_end* end = record ? add_section(&slot, record, SECTION_WAIT_END, sizeof(*end)) : NULL;
  if (!end || !add_wait(&slot, record, wait->times) ||
      !add_word(&slot, record, SECTION_WEIGHT, wait->weight_ns)) {
    state->blocked_unseen_ns += wait->times.blocked_ns;
    return give_up(&slot, &losses.wait_samples);
  }
  *end = wait->end;
  record->flags |= state->wait_flags;
  submit_sample(&slot, record, state, false);
  return 0;
}

SEC("?tp_btf/sched_exit_tp")
int on_scheduler_exit(void* context) { return after_wait(context, CAPTURE_BOTH); }

SEC("?kprobe")
int on_finish_switch(void* context) { return after_wait(context, CAPTURE_BOTH); }

/* On the way back to user mode, where the kernel stack of the wait is gone. */
SEC("?tp_btf/rseq_update")
int on_user_return(void* context) { return after_wait(context, CAPTURE_USER); }

/* Call this as `task` starts a thread. A virtual machine does so right after its library has been
 * mapped and before it runs the program, which is the moment to attach probes. */
static __always_inline bool has_mapped_large_library(struct task_struct* task,
                                                     struct thread_state* state) {
  enum { LARGE_LIBRARY_PAGES = 512 };
  __u64 pages = BPF_CORE_READ(task, mm, exec_vm);
  if (pages < (__u64)state->code_pages + LARGE_LIBRARY_PAGES) return false;
  state->code_pages = pages;
  return true;
}

static __always_inline int after_new_thread(void* context, struct thread_state* parent,
                                            struct thread_state* child) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (!(settings.probes_runtimes || settings.selects_processes) || !parent) return 0;
  bool is_news = has_mapped_large_library(task, parent);
  child->code_pages = parent->code_pages;
  if (!is_news) return 0;

  struct bpf_dynptr slot;
  if (!begin_record(context, &slot, RECORD_LARGE_LIBRARY, task, parent, 0, 0)) {
    return give_up(&slot, &losses.events);
  }
  submit(&slot, true);
  return 0;
}

SEC("tp_btf/task_newtask")
int on_new_task(__u64* arguments) {
  struct task_struct* child = (struct task_struct*)arguments[0];
  struct thread_state* parent = find_thread(bpf_get_current_task_btf());
  if (!(parent && follows_children()) && !is_selected(child)) return 0;
  struct thread_state* state = track_thread(child);
  if (!state) return 0;
  if (settings.track_waits) begin_wait(child, state, true, state->tracked_since_ns);
  bool is_thread = child->pid != child->tgid;
  if (!is_thread) inherit_exclusion(parent, child, state);
  bool excluded = review_exclusion(child, state);
  if (is_thread) return after_new_thread(arguments, parent, state);

  struct bpf_dynptr slot;
  struct record* record =
      begin_record(arguments, &slot, RECORD_FORK, child, state, 0, SECTION_BYTES(__u64));
  if (!record || !add_word(&slot, record, SECTION_PARENT, parent ? parent->pid : 0)) {
    return give_up(&slot, &losses.events);
  }
  submit(&slot, settings.selects_processes && !excluded); /* It is sampled until it is filtered. */
  return 0;
}

SEC("?tp_btf/cgroup_attach_task")
int on_cgroup_move(__u64* arguments) {
  review_thread((struct task_struct*)arguments[2]);
  return 0;
}

/* Exit and exec spend much of their time after the address space has gone. */
static __always_inline int before_exiting(void* context) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread_state* state = find_thread(task);
  if (!state || state->exiting || !task->mm) return 0;
  bool wanted = may_take_stack(task, state);
  state->exiting = !wanted;
  if (!wanted) return 0;

  struct bpf_dynptr slot;
  struct record* record =
      begin_record(context, &slot, RECORD_EXITING, task, state, CAPTURE_USER, 0);
  state->exiting = true;
  if (!record) return give_up(&slot, &losses.events);
  submit(&slot, false);
  return 0;
}

SEC("?tp_btf/sched_prepare_exec")
int on_prepare_exec(void* context) { return before_exiting(context); }

/* Recent kernels fire this while the memory is still there; older ones need the kprobe. */
SEC("tp_btf/sched_process_exit")
int on_begin_exit(void* context) { return before_exiting(context); }

SEC("?kprobe")
int on_exit_function(void* context) { return before_exiting(context); }

static __always_inline int close_account(void* context, struct task_struct* task,
                                         struct thread_state* state, __u64 lag_ns) {
  if (is_excluded(state)) return 0;
  struct bpf_dynptr slot;
  struct record* record = begin_record(context, &slot, RECORD_EXIT, task, state, 0, TOTALS_ROOM);
  if (!record || !add_totals(&slot, record, task, state, lag_ns)) {
    return give_up(&slot, &losses.events);
  }
  /* The agent must let go of the process's files, or they could not be unmounted. */
  bool is_last = !BPF_CORE_READ(task, signal, live.counter);
  record->flags |= is_last ? FLAG_LAST_THREAD : 0;
  submit(&slot, is_last || controls.exits_wake_agent);
  return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(void* context) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread_state* state = find_thread(task);
  if (!state && settings.target == TARGET_COMMAND && is_listed_process(task)) {
    state = track_thread(task);
  }
  if (!state) return 0;
  __u64 lag_ns = clock_lag_ns(task, state);
  if (settings.selects_processes) {
    /* The new program is filtered afresh, and the time of one must not be booked to the other. */
    state->exiting = true;
    close_account(context, task, state, lag_ns);
    drop_exclusion(state);
    open_account(task, state);
    state->cpu_before_ns += lag_ns;
    lag_ns = 0;
    state->excluded = false;
  }
  state->exiting = false;
  state->code_pages = 0;
  read_ids(task, state); /* A thread that execs takes over the leader's id. */

  struct bpf_dynptr slot;
  struct record* record = begin_record(context, &slot, RECORD_EXEC, task, state, 0, TOTALS_ROOM);
  if (!record || !add_totals(&slot, record, task, state, lag_ns)) {
    return give_up(&slot, &losses.events);
  }
  /* The program may be deleted within milliseconds, so the agent must open it now. */
  submit(&slot, true);
  return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(void* context) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread_state* state = find_thread(task);
  if (!state) return 0;
  if (settings.selects_processes && !BPF_CORE_READ(task, signal, live.counter)) {
    drop_exclusion(state);
  }
  return close_account(context, task, state, 0);
}

static __always_inline __u32 count_switches(struct task_struct* task) {
  barrier();
  return 1 + task->nvcsw + task->nivcsw;
}

static __always_inline int emit_checkpoint(void* context, struct task_struct* task,
                                           struct thread_state* state) {
  __u32 switches = count_switches(task);
  bool waiting = settings.track_waits && !is_on_cpu(task) && !is_excluded(state);
  /* The wait began before the thread was tracked. */
  if (waiting && !state->off_since_ns) begin_wait(task, state, false, bpf_ktime_get_ns());
  if (controls.sweep_depth == SWEEP_TRACKS) return 0;
  bool same_stack = waiting && switches == state->swept_at_switches;
  bool is_new_wait = waiting && !same_stack && controls.sweep_depth == SWEEP_TAKES_STACKS;

  struct bpf_dynptr slot;
  __u32 capture = CAPTURE_OTHER_TASK | CAPTURE_USER | (is_new_wait ? CAPTURE_KERNEL : 0);
  struct record* record = begin_record(context, &slot, RECORD_CHECKPOINT, task, state, capture,
                                       TOTALS_ROOM + SECTION_BYTES(__u64));
  if (!record || !add_totals(&slot, record, task, state, 0)) return give_up(&slot, &losses.events);
  record->flags |= state->wait_flags | stopped_flag(task) | (same_stack ? FLAG_SAME_STACK : 0);
  __u32 ticket = is_new_wait ? issue_wait_ticket(state) : 0;
  if (!waiting || is_on_cpu(task) || switches != count_switches(task)) {
    /* It has run meanwhile, so the registers may be torn. */
    record->flags &= ~(FLAG_USER_STACK | FLAG_SAME_STACK);
  } else if (is_new_wait && add_word(&slot, record, SECTION_WAIT_TICKET, ticket)) {
    state->swept_at_switches = switches;
  }
  submit(&slot, false);
  return 0;
}

/* Takes up threads that are not tracked yet, and reports on all that are. It cannot sleep, so no
 * target can hold it up. */
SEC("iter/task")
int on_sweep(struct bpf_iter__task* iteration) {
  note_own_cgroups();
  struct task_struct* task = iteration->task;
  if (!task || (task->flags & PF_EXITING)) return 0;
  struct thread_state* state = review_thread(task);
  if (!state) return 0;
  /* One thread is enough to have an excluded process filtered again. */
  if (review_exclusion(task, state) && task->pid != task->tgid) return 0;
  emit_checkpoint(iteration, task, state);
  /* A byte for each thread lets the agent take them in batches, and drain the ring between. */
  char progress = 0;
  bpf_seq_write(iteration->meta->seq, &progress, sizeof(progress));
  return 0;
}
