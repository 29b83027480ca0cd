#pragma once

#include "userspace/base/status.h"

namespace everflame {

// What this kernel offers, found by probing and not from its version.
struct KernelFeatures {
  bool has_kprobes = false;
  bool has_scheduler_exit_tracepoint = false;
  bool has_prepare_exec_tracepoint = false;
  bool has_rseq_tracepoint = false;
  bool has_run_delay = false;
  bool throttles_whole_queues = false;  // It has CPU quotas, and is older than Linux 6.18.
  bool clocks_omit_interrupts = false;  // CONFIG_IRQ_TIME_ACCOUNTING.
};

// Fails, naming the fix, where no profiling is possible.
absl::Status CheckPrivileges();
absl::Status CheckProcMount();
absl::Status CheckDescriptorLimit(size_t cpus);
absl::StatusOr<KernelFeatures> ProbeKernel();

bool HasCapability(int capability);

// Whether lockdown keeps BPF programs from reading the kernel's memory. It needs privileges.
bool IsLockedDownForConfidentiality();

}  // namespace everflame
