#include "userspace/runtime/hotspot/checks.h"

#include <linux/capability.h>

#include <algorithm>

#include "userspace/kernel/programs.h"
#include "userspace/kernel/uprobes/link.h"
#include "userspace/kernel/uprobes/uprobes.h"
#include "userspace/process/mapped_file.h"
#include "userspace/runtime/hotspot/jvm.h"
#include "userspace/runtime/hotspot/layout/flag_table.h"
#include "userspace/runtime/hotspot/layout/perf_counters.h"
#include "userspace/runtime/hotspot/probes/probe_points.h"
#include "userspace/runtime/hotspot/threads/java_heap.h"
#include "userspace/runtime/hotspot/threads/thread_list.h"

namespace everflame::hotspot {
namespace {

constexpr const char* kUseKnownJvm =
    "use a HotSpot JVM (OpenJDK) of version 8, 11, 17, 21 or 25 to 27";
constexpr const char* kUseUnstrippedJvm =
    "use a JDK whose libjvm.so keeps its symbol table, as those of Temurin, Zulu and Debian do";

absl::StatusOr<std::unique_ptr<Vm>> OpenVm(pid_t pid, const Mapping& library,
                                           const RootDirectory* root) {
  ASSIGN_OR_RETURN(Descriptor file, OpenMappedFile(pid, library, root));
  ASSIGN_OR_RETURN(const std::shared_ptr<const ElfFile> elf, ElfFile::Open(std::move(file)));
  const auto address = elf->AddressOfMapping(library.file_offset, library.end - library.start);
  if (!address) return Failure("libjvm.so is not mapped as its headers say");
  return Vm::Open(pid, elf, library.start - *address);
}

Check CheckJvmVersion(const Vm& vm) {
  const auto text = vm.structs.Find("Abstract_VM_Version::_s_vm_release").Read(vm.memory);
  const auto release = vm.memory.ReadString(text.value_or(0), 128);
  return {.name = "jvm", .detail = "HotSpot " + release.value_or("of unknown version")};
}

Check CheckJavaStacks(const absl::Status& status) {
  if (status.ok()) return {.name = "java stacks", .detail = "walked and named, with no JVM option"};
  return {"java stacks", Check::Status::kWarning, Message(status), kUseKnownJvm};
}

Check CheckJavaInlining(const Vm& vm) {
  if (FlagTable(vm).Find("DebugNonSafepoints").value_or(false)) {
    return {.name = "java inlining",
            .detail = "DebugNonSafepoints is on: known at any instruction"};
  }
  return {.name = "java inlining",
          .detail = "DebugNonSafepoints is off: an inlined leaf's time may go to its caller",
          .fix = "for more detail, add -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"};
}

Check CheckJavaThreadNames(const Vm& vm) {
  const absl::StatusOr<JavaHeap> heap = JavaHeap::Open(vm);
  size_t threads = 0;
  size_t named = 0;
  ThreadList(vm).ForEach([&](const ListedThread& thread) {
    ++threads;
    if (heap.ok() && heap->ReadThreadName(thread.address)) ++named;
    return true;
  });
  if (named > 0) {
    return {.name = "java threads",
            .detail = fmt::format("{} of {} have full names", named, threads)};
  }
  return {
      "java threads", Check::Status::kWarning,
      "names are cut to 15 bytes: " + (heap.ok() ? "none was readable" : Message(heap.status())),
      kUseKnownJvm};
}

Check CheckJvmCounters(const Vm& vm) {
  PerfCounters counters(vm.memory, vm.structs.Find("PerfMemory::_start").offset);
  if (counters.Read().safepoints) {
    return {.name = "jvm counters", .detail = "heap, safepoints, JIT time and the main class"};
  }
  return {"jvm counters", Check::Status::kWarning,
          "none: no heap, safepoint or JIT metrics, and no main class for service_name",
          "replace -XX:-UsePerfData by -XX:+PerfDisableSharedMem, which writes no file either"};
}

// What keeps uprobes out of this JVM, as a check that still lacks its name.
std::optional<Check> FindUprobeObstacle(pid_t pid, const Mapping& library) {
  const auto obstacle = [](std::string detail, std::string fix) {
    return Check{"", Check::Status::kWarning, std::move(detail), std::move(fix)};
  };
  if (!HasCapability(CAP_SYS_ADMIN) && !HasUprobeLinks()) {
    return obstacle("uprobes cannot be placed without CAP_SYS_ADMIN",
                    "run as root, or grant CAP_SYS_ADMIN");
  }
  using Safety = UprobeGuard::Safety;
  Safety safety = Safety::kCannotTell;
  if (const absl::StatusOr<KernelFeatures> features = ProbeKernel(); features.ok()) {
    const auto programs = Programs::Load({.target = {.kind = TARGET_PIDS},
                                          .sample_cpu = false,
                                          .track_waits = false,
                                          .probe_pauses = true,
                                          .ring_bytes = 1 << 20},
                                         *features);
    if (programs.ok()) safety = (*programs)->uprobes().guard().Check(pid, library.start);
  }
  if (safety == Safety::kSafe) return std::nullopt;
  if (safety == Safety::kFileCanHang) {
    return obstacle(
        "no uprobes: libjvm.so is on a file system that can hang, such as FUSE or NFS, and would "
        "then stall every fork",
        "put the JDK on a local disk");
  }
  if (safety == Safety::kMemoryIsStuck) {
    return obstacle(
        "no uprobes for now: the memory map of a process that shares libjvm.so, or that is "
        "forking, is stuck",
        "look for processes in the state D, and for a mount that hangs");
  }
  if (safety == Safety::kGone) return obstacle("the JVM has exited", "check a running one");
  return obstacle("no uprobes: their BPF programs do not load", "fix what the checks above report");
}

Check Named(Check check, const char* name) {
  check.name = name;
  return check;
}

Check CheckPauseProbes(const ProbePoints& points, const std::optional<Check>& obstacle) {
  if (points.pauses.empty()) {
    return {"jvm pauses", Check::Status::kWarning,
            "libjvm.so has neither symbols nor USDT probes: no gc_pause or safepoint states",
            kUseUnstrippedJvm};
  }
  if (obstacle) return Named(*obstacle, "jvm pauses");
  return {.name = "jvm pauses",
          .detail = fmt::format("uprobes can be placed by {}",
                                points.pauses_from_usdt ? "USDT notes" : "symbols")};
}

Check CheckAllocationProbes(const ProbePoints& points, const std::optional<Check>& obstacle) {
  if (points.allocations.empty()) {
    return {"jvm allocations", Check::Status::kWarning,
            "libjvm.so has no symbols for its allocation paths: -e alloc finds nothing",
            kUseUnstrippedJvm};
  }
  if (obstacle) return Named(*obstacle, "jvm allocations");
  return {.name = "jvm allocations", .detail = "uprobes can be placed for -e alloc"};
}

}  // namespace

void CheckJvm(Checkup& checkup) {
  const auto find = [&](std::string_view file) {
    return std::ranges::find_if(checkup.mappings, [&](const Mapping& mapping) {
      return mapping.path.find(file) != file.npos;
    });
  };
  std::vector<Check>& checks = checkup.checks;
  if (find("/libj9vm") != checkup.mappings.end()) {
    return checks.push_back(
        {"jvm", Check::Status::kWarning,
         "OpenJ9 does not describe its layout: no Java stacks, thread names or JVM metrics",
         "use HotSpot, or add -Xjit:perfTool to have compiled methods named"});
  }
  const auto library = find("/libjvm.so");
  if (library == checkup.mappings.end()) return;
  auto opened = OpenVm(checkup.pid, *library, checkup.root);
  if (!opened.ok()) {
    return checks.push_back(
        {"jvm", Check::Status::kWarning, "no Java stacks: " + Message(opened.status()),
         absl::IsUnavailable(opened.status()) || absl::IsPermissionDenied(opened.status())
             ? "run as root, or grant CAP_SYS_PTRACE, and check that no mount of its hangs"
             : kUseKnownJvm});
  }
  Jvm jvm(*std::move(opened));
  const Vm& vm = jvm.vm();
  const ProbePoints points = FindProbePoints(*vm.libjvm);
  const std::optional<Check> obstacle = FindUprobeObstacle(checkup.pid, *library);
  checks.insert(checks.end(),
                {CheckJvmVersion(vm), CheckJavaStacks(jvm.stacks_status()), CheckJavaInlining(vm),
                 CheckJavaThreadNames(vm), CheckJvmCounters(vm), CheckPauseProbes(points, obstacle),
                 CheckAllocationProbes(points, obstacle)});
  checkup.has_names_for_generated_code |= jvm.stacks_status().ok();
}

}  // namespace everflame::hotspot
