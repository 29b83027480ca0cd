#pragma once

#include <optional>
#include <string>

#include "userspace/base/status.h"

namespace everflame {

// Where a thread's stack is taken after a wait, best first.
enum class ResumeHook { kSchedulerExit, kKprobe, kUserReturn, kSweepOnly };

// What this kernel offers, found by probing and not from its version.
struct KernelFeatures {
  ResumeHook resume_hook = ResumeHook::kSweepOnly;
  std::string finish_switch_symbol;  // For kKprobe.
  bool has_kprobes = false;
  bool has_prepare_exec_tracepoint = false;
  bool has_run_delay = false;
};

// Fails, naming the fix, where no profiling is possible.
absl::Status CheckPrivileges();
absl::Status CheckProcMount();
absl::StatusOr<KernelFeatures> ProbeKernel();

bool HasCapability(int capability);

const char* DescribeResumeHook(ResumeHook hook);
// What is missing from off-CPU profiles with this hook, if anything.
std::optional<std::string> ResumeHookLimit(ResumeHook hook);

}  // namespace everflame
