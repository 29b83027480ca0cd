#include <fmt/format.h>
#include <linux/capability.h>

#include "userspace/base/text.h"
#include "userspace/binary/kernel_symbols.h"
#include "userspace/cli/doctor/checks.h"
#include "userspace/kernel/kernel_source.h"
#include "userspace/kernel/kernel_version.h"

namespace everflame {
namespace {

// Our errors read "cause; fix".
Check FromStatus(std::string name, const absl::Status& status, std::string detail_if_ok,
                 Check::Status severity = Check::Status::kError) {
  if (status.ok()) return {.name = std::move(name), .detail = std::move(detail_if_ok)};
  const std::string message = Message(status);
  std::string_view fix = message;
  const std::string_view cause = TakeUntil(fix, ';');
  return {std::move(name), severity, std::string(cause), std::string(Trim(fix))};
}

Check CheckOffCpu(const Programs& programs) {
  if (!programs.features().has_run_delay) {
    return {"off-CPU", Check::Status::kWarning,
            "time on the run queue after a wake-up counts as blocked",
            "use a kernel with CONFIG_SCHED_INFO"};
  }
  return {.name = "off-CPU",
          .detail = fmt::format("stacks come from {}", DescribeResumeHook(programs.resume_hook()))};
}

std::vector<Check> CheckSampling() {
  // With an empty list of processes, everything is attached and nothing is recorded.
  const auto opened = KernelSource::Open({.target = {.kind = TARGET_PIDS},
                                          .probe_pauses = true,
                                          .allocations_per_second = 1000,
                                          .ring_bytes = 1 << 20});
  if (!opened.ok()) return {FromStatus("sampling", opened.status(), "")};
  KernelSource& source = **opened;
  std::vector<Check> checks = {
      {.name = "sampling",
       .detail = fmt::format("the BPF programs run on {} CPUs", source.sampled_cpus())}};
  for (const Limitation& limit : source.Limitations()) {
    checks.push_back({limit.subject,
                      limit.is_intended ? Check::Status::kOk : Check::Status::kWarning,
                      limit.detail, limit.fix});
  }
  if (std::ranges::count(checks, "off-CPU", &Check::name) == 0) {
    checks.push_back(CheckOffCpu(source.programs()));
  }
  return checks;
}

Check CheckAccessToProcesses() {
  std::vector<std::string_view> missing;
  const auto need = [&](bool has, std::string_view name) {
    if (!has) missing.push_back(name);
  };
  need(HasCapability(CAP_SYS_PTRACE), "CAP_SYS_PTRACE");
  need(HasCapability(CAP_DAC_READ_SEARCH) || HasCapability(CAP_DAC_OVERRIDE),
       "CAP_DAC_READ_SEARCH");
  need(HasCapability(CAP_SYS_ADMIN) || HasCapability(CAP_CHECKPOINT_RESTORE),
       "CAP_CHECKPOINT_RESTORE");
  if (missing.empty()) return {.name = "other processes", .detail = "their files can be read"};
  return {"other processes", Check::Status::kWarning,
          "code of other users' processes, or in deleted files, cannot be unwound or named",
          fmt::format("run as root, or grant {}", fmt::join(missing, " and "))};
}

}  // namespace

std::vector<Check> CheckMachine() {
  const absl::StatusOr<KernelFeatures> features = ProbeKernel();
  std::vector<Check> checks = {
      FromStatus("privileges", CheckPrivileges(), "BPF and perf events are allowed"),
      FromStatus("/proc", CheckProcMount(), "belongs to this PID namespace"),
      FromStatus("kernel", features.status(),
                 fmt::format("Linux {}, with BTF", IdentifyKernel().release))};
  if (std::ranges::count(checks, Check::Status::kError, &Check::status) == 0) {
    std::ranges::move(CheckSampling(), std::back_inserter(checks));
  }
  checks.push_back(FromStatus("kernel symbols", KernelSymbols::Load().status(),
                              "kernel frames have names", Check::Status::kWarning));
  checks.push_back(CheckAccessToProcesses());
  return checks;
}

}  // namespace everflame
