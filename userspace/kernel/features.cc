#include "userspace/kernel/features.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <spdlog/spdlog.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>
#include <memory>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

constexpr const char* kKernelBtf = "/sys/kernel/btf/vmlinux";

// libbpf's advice is often wrong for us, and verifier logs help only developers.
int LogAtDebugLevel(libbpf_print_level level, const char* format, va_list arguments) {
  if (level == LIBBPF_DEBUG || !spdlog::should_log(spdlog::level::debug)) return 0;
  char* text = nullptr;
  if (vasprintf(&text, format, arguments) < 0) return 0;
  const std::unique_ptr<char, decltype(&free)> owner(text, free);
  spdlog::debug("{}", Trim(text));
  return 0;
}

bool HasTracepoint(const btf* types, const std::string& name) {
  return btf__find_by_name_kind(types, ("btf_trace_" + name).c_str(), BTF_KIND_TYPEDEF) > 0;
}

bool HasMember(const btf* types, const char* structure, std::string_view member) {
  const int id = btf__find_by_name_kind(types, structure, BTF_KIND_STRUCT);
  if (id <= 0) return false;
  const btf_type* type = btf__type_by_id(types, id);
  return std::ranges::any_of(
      std::span(btf_members(type), btf_vlen(type)),
      [&](const btf_member& m) { return btf__name_by_offset(types, m.name_off) == member; });
}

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

}  // namespace

bool HasCapability(int capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

absl::Status CheckPrivileges() {
  if (HasCapability(CAP_SYS_ADMIN) || (HasCapability(CAP_BPF) && HasCapability(CAP_PERFMON))) {
    return absl::OkStatus();
  }
  return Failure(
      "profiling needs privileges that this process lacks; run it as root (sudo), or grant "
      "CAP_SYS_ADMIN (or CAP_BPF and CAP_PERFMON) with CAP_SYS_PTRACE, CAP_SYSLOG and "
      "CAP_DAC_READ_SEARCH");
}

absl::Status CheckProcMount() {
  std::error_code error;
  if (std::filesystem::read_symlink("/proc/self", error) == std::to_string(getpid())) {
    return absl::OkStatus();
  }
  return Failure(
      "/proc does not belong to this PID namespace; mount it again, as "
      "'unshare --pid --fork --mount-proc' does");
}

absl::StatusOr<KernelFeatures> ProbeKernel() {
  libbpf_set_print(LogAtDebugLevel);
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__parse_raw(kKernelBtf), btf__free);
  if (!types) {
    return Failure(
        "cannot read {}; mount sysfs, or use a kernel that was built with CONFIG_DEBUG_INFO_BTF",
        kKernelBtf);
  }
  if (btf__find_by_name_kind(types.get(), "bpf_ringbuf_reserve_dynptr", BTF_KIND_FUNC) <= 0) {
    return Failure("this kernel's BPF lacks variable-size ring records; use Linux 6.1 or later");
  }

  KernelFeatures features;
  features.has_kprobes = access("/sys/bus/event_source/devices/kprobe", F_OK) == 0;
  features.has_prepare_exec_tracepoint = HasTracepoint(types.get(), "sched_prepare_exec");
  features.has_run_delay = HasMember(types.get(), "sched_info", "run_delay");
  if (HasTracepoint(types.get(), "sched_exit_tp")) {
    features.resume_hook = ResumeHook::kSchedulerExit;
    return features;
  }
  if (features.has_kprobes) features.finish_switch_symbol = FindFinishSwitchSymbol();
  if (!features.finish_switch_symbol.empty()) {
    features.resume_hook = ResumeHook::kKprobe;
  } else if (HasTracepoint(types.get(), "rseq_update")) {
    features.resume_hook = ResumeHook::kUserReturn;
  }
  return features;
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

std::optional<std::string> ResumeHookLimit(ResumeHook hook) {
  if (hook == ResumeHook::kSchedulerExit || hook == ResumeHook::kKprobe) return std::nullopt;
  return fmt::format(
      "off-CPU stacks come from {}, because this kernel has neither sched_exit_tp nor kprobes: {}",
      DescribeResumeHook(hook),
      hook == ResumeHook::kUserReturn
          ? "waits lack kernel frames, and those of Go and musl programs are seen only by sweeps"
          : "totals are exact, but a thread's waiting goes to the stack that a sweep saw");
}

}  // namespace everflame
