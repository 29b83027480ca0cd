#include "userspace/kernel/hooks.h"

#include <fmt/format.h>

#include "userspace/base/files.h"
#include "userspace/kernel/uprobes/link.h"

namespace everflame {
namespace {

// Compilers give this function a suffix such as ".isra.0".
std::string FindFinishSwitchSymbol() {
  std::string symbol;
  ForEachLine("/proc/kallsyms", [&](std::string_view line) {
    const std::string_view name = line.substr(line.rfind(' ') + 1);
    const bool matches = name == "finish_task_switch" || name.starts_with("finish_task_switch.");
    if (matches && !name.ends_with(".cold")) symbol = name;
  }).IgnoreError();
  return symbol;
}

class HookChooser {
 public:
  HookChooser(const KernelFeatures& features, const Refusals& refusals)
      : features_(features), refusals_(refusals) {}

  Hooks Choose(const KernelOptions& options) {
    if (options.track_waits) ChooseResumeHook();
    if (options.track_waits && features_.throttles_whole_queues) {
      Use("on_migration", "the sched_migrate_task tracepoint");
      Use("on_first_wakeup", "the sched_wakeup_new tracepoint");
      ReportRefused("CPU quotas", "some throttled time counts as runqueue");
    }
    ChooseExitHooks();
    if (options.target.kind == TARGET_CGROUP) {
      Use("on_cgroup_move", "the cgroup_attach_task tracepoint");
      ReportRefused("cgroup", "a thread that moves into the cgroup is found only by sampling");
    }
    if (options.probe_pauses) {
      UseUprobes("on_pause_point", "on_pause_link");
      ReportRefused("uprobes", "single GC pauses are not seen");
    }
    if (options.allocations_per_second != 0) {
      UseUprobes("on_allocation", "on_allocation_link");
      ReportRefused("uprobes", "allocations are not seen");
    }
    return hooks_;
  }

 private:
  bool Use(const std::string& program, std::string_view description) {
    const auto refusal = refusals_.find(program);
    if (refusal == refusals_.end()) {
      hooks_.optional_programs.insert(program);
      return true;
    }
    refused_.push_back(
        fmt::format("{} ({})", description, std::generic_category().message(refusal->second)));
    return false;
  }

  bool UseKprobe(const std::string& program, const std::string& function) {
    if (function.empty() || !Use(program, "a kprobe on " + function)) return false;
    hooks_.kprobes.emplace_back(program, function);
    return true;
  }

  void UseUprobes(const std::string& for_events, const std::string& for_links) {
    if (Use("on_lock_survey", "the program that makes uprobes safe") &&
        Use(for_events, "the program for uprobes") && HasUprobeLinks() &&
        !refusals_.contains(for_links)) {
      hooks_.optional_programs.insert(for_links);
    }
  }

  // Says what follows from the refusals that were met since the last call, if there were any.
  void ReportRefused(const std::string& subject, std::string_view consequence) {
    if (refused_.empty()) return;
    hooks_.limitations.push_back(
        {.subject = subject,
         .detail =
             fmt::format("the kernel refused {}, so {}", fmt::join(refused_, " and "), consequence),
         .fix = "look for a security module or a lockdown that forbids it, or for the kernel's "
                "reasons with '--log-level debug'"});
    refused_.clear();
  }

  ResumeHook UseBestResumeHook() {
    using enum ResumeHook;
    if (features_.has_scheduler_exit_tracepoint &&
        Use("on_scheduler_exit", DescribeResumeHook(kSchedulerExit))) {
      return kSchedulerExit;
    }
    if (features_.has_kprobes && UseKprobe("on_finish_switch", FindFinishSwitchSymbol())) {
      return kKprobe;
    }
    if (features_.has_rseq_tracepoint && Use("on_user_return", DescribeResumeHook(kUserReturn))) {
      return kUserReturn;
    }
    return kSweepOnly;
  }

  void ChooseResumeHook() {
    const ResumeHook hook = hooks_.resume_hook = UseBestResumeHook();
    std::string consequence = fmt::format("off-CPU stacks come from {}", DescribeResumeHook(hook));
    if (hook == ResumeHook::kUserReturn) {
      consequence +=
          ": waits lack kernel frames, and those of Go and musl programs are seen only by sweeps";
    } else if (hook == ResumeHook::kSweepOnly) {
      consequence +=
          ": totals are exact, but a thread's waiting goes to the stack that a sweep saw";
    }
    if (IsLate(hook) && refused_.empty()) {
      hooks_.limitations.push_back(
          {.subject = "off-CPU",
           .detail = "this kernel has neither sched_exit_tp nor kprobes, so " + consequence,
           .fix = "use a kernel with CONFIG_KPROBES"});
    }
    ReportRefused("off-CPU", consequence);
  }

  void ChooseExitHooks() {
    const bool sees_exec = features_.has_prepare_exec_tracepoint &&
                           Use("on_prepare_exec", "the sched_prepare_exec tracepoint");
    if (features_.has_kprobes && UseKprobe("on_exit_function", "do_exit") && !sees_exec) {
      UseKprobe("on_exit_function", "begin_new_exec");
    }
    ReportRefused("exit and exec", "samples inside exit or exec may lack their user stacks");
  }

  const KernelFeatures& features_;
  const Refusals& refusals_;
  Hooks hooks_;
  std::vector<std::string> refused_;
};

}  // namespace

Hooks ChooseHooks(const KernelOptions& options, const KernelFeatures& features,
                  const Refusals& refusals) {
  return HookChooser(features, refusals).Choose(options);
}

const char* DescribeResumeHook(ResumeHook hook) {
  switch (hook) {
    case ResumeHook::kSchedulerExit:
      return "the sched_exit_tp tracepoint";
    case ResumeHook::kKprobe:
      return "a kprobe on finish_task_switch";
    case ResumeHook::kUserReturn:
      return "the rseq_update tracepoint";
    case ResumeHook::kSweepOnly:
      break;
  }
  return "periodic sweeps";
}

}  // namespace everflame
