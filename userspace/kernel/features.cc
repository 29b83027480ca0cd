#include "userspace/kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <spdlog/spdlog.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>
#include <memory>

#include "userspace/base/descriptor.h"
#include "userspace/base/text.h"
#include "userspace/kernel/kernel_version.h"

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

bool MayCallReadHelper(bpf_func_id helper) {
  // helper(&word, 8, NULL); return 0;
  const std::array<bpf_insn, 7> code = {{
      {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
      {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
      {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8},
      {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3},
      {.code = BPF_JMP | BPF_CALL, .imm = helper},
      {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
      {.code = BPF_JMP | BPF_EXIT},
  }};
  return static_cast<bool>(Descriptor(bpf_prog_load(
      BPF_PROG_TYPE_PERF_EVENT, nullptr, "Dual MIT/GPL", code.data(), code.size(), nullptr)));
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

absl::Status CheckDescriptorLimit(size_t cpus) {
  // The programs, maps and links take about 45, and each CPU takes one.
  const auto needed = static_cast<long>(62 + cpus);
  const long allowed = sysconf(_SC_OPEN_MAX);
  if (allowed >= needed) return absl::OkStatus();
  return Failure("profiling needs at least {} open files, but the limit is {}; raise 'ulimit -n'",
                 needed, allowed);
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
  RETURN_IF_ERROR(CheckKernelIsSafe(IdentifyKernel()));
  libbpf_set_print(LogAtDebugLevel);
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__parse_raw(kKernelBtf), btf__free);
  if (!types) {
    return Failure(
        "cannot read {}; mount sysfs, or use a kernel that was built with CONFIG_DEBUG_INFO_BTF",
        kKernelBtf);
  }
  if (btf__find_by_name_kind(types.get(), "bpf_ringbuf_reserve_dynptr", BTF_KIND_FUNC) <= 0) {
    return Failure("this kernel's BPF lacks variable-size ring records; use Linux 6.1.36 or later");
  }

  return KernelFeatures{
      .has_kprobes = access("/sys/bus/event_source/devices/kprobe", F_OK) == 0,
      .has_scheduler_exit_tracepoint = HasTracepoint(types.get(), "sched_exit_tp"),
      .has_prepare_exec_tracepoint = HasTracepoint(types.get(), "sched_prepare_exec"),
      .has_rseq_tracepoint = HasTracepoint(types.get(), "rseq_update"),
      .has_run_delay = HasMember(types.get(), "sched_info", "run_delay"),
      .throttles_whole_queues = HasMember(types.get(), "cfs_rq", "throttle_count") &&
                                !HasMember(types.get(), "task_struct", "throttled"),
      .clocks_omit_interrupts = HasMember(types.get(), "rq", "prev_irq_time")};
}

// A container has no /sys/kernel/security/lockdown to tell.
bool IsLockedDownForConfidentiality() {
  return MayCallReadHelper(BPF_FUNC_probe_read_user) &&
         !MayCallReadHelper(BPF_FUNC_probe_read_kernel);
}

}  // namespace everflame
