/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The few kernel fields that the programs read. CO-RE finds their offsets at load time. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define TASK_RUNNING 0
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
  struct list_head* next;
};

struct ns_common {
  unsigned int inum;
};

struct pid_namespace {
  struct ns_common ns;
};

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct kernfs_node {
  const char* name;
  __u64 id;
};

struct cgroup_root {
  int hierarchy_id;
};

struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};

struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
  struct cgroup_root* root;
  int level;
};

struct cgroup_namespace {
  struct css_set* root_cset;
};

struct nsproxy {
  struct cgroup_namespace* cgroup_ns;
};

enum cgroup_subsys_id { memory_cgrp_id };

struct cgrp_cset_link {
  struct cgroup* cgrp;
  struct list_head cgrp_link;
};

struct css_set {
  struct cgroup_subsys_state* subsys[1];
  struct cgroup* dfl_cgrp;
  struct list_head cgrp_links;
};

struct inode {
  unsigned short i_mode;
};

struct file {
  struct inode* f_inode;
  void* private_data;
};

struct sock_common {
  unsigned short skc_family;
};

struct sock {
  struct sock_common __sk_common;
  __u32 sk_max_ack_backlog;
};

struct socket {
  struct sock* sk;
};

struct unix_sock {
  struct unix_address* addr;
  struct sock* peer;
};

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};

struct files_struct {
  struct fdtable* fdt;
};

struct vm_area_struct {
  unsigned long vm_end;
};

struct mm_struct {
  unsigned long start_stack;
  unsigned long exec_vm;
};

typedef struct {
  int counter;
} atomic_t;

struct signal_struct {
  atomic_t live;
};

struct rq {
  __u64 clock;
  __u64 clock_pelt;
  unsigned long lost_idle_time;
};

struct cfs_bandwidth {
  __s64 period;
  __u64 quota;
  struct list_head throttled_cfs_rq;
  __u64 throttled_time;
};

struct task_group {
  struct cfs_rq** cfs_rq; /* By CPU, on the kernels that throttle whole queues. */
  struct task_group* parent;
  struct cfs_bandwidth cfs_bandwidth;
};

struct cfs_rq {
  struct rq* rq;
  struct task_group* tg;
  __u64 throttled_clock_pelt;
  __u64 throttled_clock_pelt_time;
  __u64 throttled_clock_self;
  __u64 throttled_clock_self_time;
  int throttle_count;
};

struct sched_entity {
  __u64 sum_exec_runtime;
  struct cfs_rq* cfs_rq;
};

struct sched_info {
  unsigned long long run_delay;
};

struct thread_info {
  __u32 status;
};

struct thread_struct {
  unsigned long fsbase;
};

struct task_struct {
  struct thread_info thread_info;
  unsigned int __state;
  unsigned int flags;
  int on_cpu;
  int prio;
  bool throttled;
  int pid;
  int tgid;
  unsigned int in_iowait : 1;
  unsigned int frozen : 1;
  struct sched_entity se;
  struct sched_info sched_info;
  struct mm_struct* mm;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct files_struct* files;
  struct signal_struct* signal;
  struct css_set* cgroups;
  struct nsproxy* nsproxy;
  unsigned long nvcsw;
  unsigned long nivcsw;
  __u64 start_time;
  __u64 self_exec_id;
  char comm[16];
  unsigned long sas_ss_sp;
  unsigned long sas_ss_size;
  struct thread_struct thread;
};

struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

#pragma clang attribute pop
