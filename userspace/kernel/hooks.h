#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "userspace/kernel/features.h"
#include "userspace/kernel/limitation.h"
#include "userspace/kernel/options.h"

namespace everflame {

// Where a thread's stack is taken after a wait, best first.
enum class ResumeHook { kSchedulerExit, kKprobe, kUserReturn, kSweepOnly };

// The BPF programs that would not load or attach, by name, each with its errno.
using Refusals = std::map<std::string, int>;

// The choice among the programs that a session can do without: those whose section begins with "?".
struct Hooks {
  ResumeHook resume_hook = ResumeHook::kSweepOnly;
  std::set<std::string> optional_programs;
  std::vector<std::pair<std::string, std::string>> kprobes;  // A program, and a kernel function.
  std::vector<Limitation> limitations;
};

// The best that the kernel has, and has not refused.
Hooks ChooseHooks(const KernelOptions& options, const KernelFeatures& features,
                  const Refusals& refusals);

// Such a hook does not run in the scheduler, and not after each wait.
inline bool IsLate(ResumeHook hook) { return hook >= ResumeHook::kUserReturn; }
const char* DescribeResumeHook(ResumeHook hook);

}  // namespace everflame
