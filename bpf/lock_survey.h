/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finds what setting or removing a uprobe would have to wait for, without waiting for anything. */
#pragma once

#include "bpf/abi/lock_survey.h"
#include "bpf/arch/registers.h"
#include "bpf/targets.h"

enum { MAX_SURVEYED_MAPPINGS = 16384, MAX_REPORTED_LOCKS = 256, KERNEL_EBUSY = 16 };

/* Only this program reads these fields. If a kernel lacks one, the others still load. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rb_node___survey {
  struct rb_node___survey* rb_right;
  struct rb_node___survey* rb_left;
};

struct address_space___survey {
  struct {
    struct {
      struct rb_node___survey* rb_node;
    } rb_root;
  } i_mmap;
};

struct super_block___survey {
  unsigned long s_magic;
};

struct inode___survey {
  struct super_block___survey* i_sb;
  struct address_space___survey* i_mapping;
};

struct mm_struct___survey {
  struct {
    struct {
      long long counter;
    } count;
  } mmap_lock;
};

struct vm_area_struct___survey {
  struct mm_struct___survey* vm_mm;
  struct file* vm_file;
  struct {
    struct rb_node___survey rb;
  } shared;
};

#pragma clang attribute pop

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct lock_survey);
} lock_surveys SEC(".maps");

struct survey_walk {
  struct seq_file* output;
  struct lock_survey* survey;
};

static __always_inline void report_finding(struct seq_file* output, enum lock_finding_kind kind,
                                           __u32 detail, const void* address) {
  struct lock_finding finding = {.kind = kind, .detail = detail, .address = (__u64)address};
  bpf_seq_write(output, &finding, sizeof(finding));
}

static __always_inline bool is_map_locked(struct mm_struct___survey* mm) {
  return mm && BPF_CORE_READ(mm, mmap_lock.count.counter) != 0;
}

static __always_inline void push_node(struct lock_survey* survey, struct rb_node___survey* node) {
  if (node) survey->pending[survey->pending_count++ % MAX_TREE_HEIGHT] = (__u64)node;
}

/* The tree is not locked. A change can lead the walk astray, but the reads are safe. */
static long visit_mapping(__u32 index __attribute__((unused)), struct survey_walk* walk) {
  struct lock_survey* survey = walk->survey;
  if (survey->pending_count == 0 || survey->locks_reported >= MAX_REPORTED_LOCKS) return 1;
  struct rb_node___survey* node = (void*)survey->pending[--survey->pending_count % MAX_TREE_HEIGHT];
  push_node(survey, BPF_CORE_READ(node, rb_left));
  push_node(survey, BPF_CORE_READ(node, rb_right));
  struct vm_area_struct___survey* mapping =
      (void*)((char*)node - bpf_core_field_offset(struct vm_area_struct___survey, shared.rb));
  struct mm_struct___survey* mm = BPF_CORE_READ(mapping, vm_mm);
  if (is_map_locked(mm)) {
    survey->locks_reported++;
    report_finding(walk->output, FOUND_LOCKED_MAPPER, 0, mm);
  }
  return 0;
}

/* Below overlayfs, this is the inode of the layer that really holds the file. */
static long take_inode(struct task_struct* task __attribute__((unused)),
                       struct vm_area_struct___survey* mapping, struct inode___survey** inode) {
  *inode = (void*)BPF_CORE_READ(mapping, vm_file, f_inode);
  return 0;
}

static __always_inline void survey_file(struct task_struct* task, struct survey_walk* walk) {
  struct lock_survey* survey = walk->survey;
  struct inode___survey* inode = NULL;
  if (bpf_find_vma(task, survey->address, take_inode, (void*)&inode, 0) == -KERNEL_EBUSY) {
    report_finding(walk->output, FOUND_PROCESS_BUSY, 0, NULL);
  }
  if (!inode) return;
  report_finding(walk->output, FOUND_FILE, BPF_CORE_READ(inode, i_sb, s_magic), inode);
  push_node(survey, BPF_CORE_READ(inode, i_mapping, i_mmap.rb_root.rb_node));
  bpf_loop(MAX_SURVEYED_MAPPINGS, visit_mapping, walk, 0);
  if (survey->pending_count != 0) report_finding(walk->output, FOUND_TOO_MANY, 0, NULL);
}

SEC("?iter/task")
int on_lock_survey(struct bpf_iter__task* iteration) {
  struct task_struct* task = iteration->task;
  __u32 only = 0;
  struct lock_survey* survey = bpf_map_lookup_elem(&lock_surveys, &only);
  if (!task || !survey) return 0;
  struct survey_walk walk = {.output = iteration->meta->seq, .survey = survey};
  struct mm_struct___survey* mm = (void*)BPF_CORE_READ(task, mm);
  if (is_map_locked(mm)) {
    struct saved_registers regs;
    read_user_registers(task, &regs);
    report_finding(walk.output, FOUND_LOCKED_THREAD, syscall_number(&regs), mm);
  }
  if (mm && !survey->has_found_process &&
      visible_id(BPF_CORE_READ(task, group_leader)) == survey->pid) {
    survey->has_found_process = true;
    survey_file(task, &walk);
  }
  return 0;
}
