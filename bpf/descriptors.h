/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What kind of file a system call is about. */
#pragma once

#include "bpf/globals.h"

enum { FILE_TYPE_BITS = 0170000, FILE_TYPE_SOCKET = 0140000, FAMILY_UNIX = 1 };

/* An accepted connection inherits the listener's address if it is local, and else its backlog. */
static __always_inline bool was_accepted(struct sock* socket) {
  if (BPF_CORE_READ(socket, __sk_common.skc_family) != FAMILY_UNIX) {
    return BPF_CORE_READ(socket, sk_max_ack_backlog) != 0;
  }
  if (!bpf_core_type_exists(struct unix_sock)) return false;
  struct unix_sock* peer = (void*)BPF_CORE_READ((struct unix_sock*)socket, peer);
  return peer && BPF_CORE_READ((struct unix_sock*)socket, addr) && !BPF_CORE_READ(peer, addr);
}

/* Global, so that it is verified only once. */
__noinline __u32 mode_of_descriptor(__u64 files, __u64 fd) {
  struct fdtable* table = BPF_CORE_READ((struct files_struct*)files, fdt);
  if (fd >= BPF_CORE_READ(table, max_fds)) return 0;
  struct file* file = NULL;
  bpf_probe_read_kernel((void*)&file, sizeof(__u64), (void*)(BPF_CORE_READ(table, fd) + fd));
  __u32 mode = BPF_CORE_READ(file, f_inode, i_mode);
  if ((mode & FILE_TYPE_BITS) != FILE_TYPE_SOCKET) return mode;
  struct socket* socket = BPF_CORE_READ(file, private_data);
  return was_accepted(BPF_CORE_READ(socket, sk)) ? mode | MODE_ACCEPTED : mode;
}
