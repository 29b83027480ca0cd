#include "userspace/kernel/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/stat.h>

#include <array>
#include <cstring>

#include "everflame.skel.h"
#include "userspace/base/clock.h"
#include "userspace/kernel/uprobe_link.h"
#include "userspace/kernel/uprobes.h"
#include "userspace/process/cgroup.h"

namespace everflame {
namespace {

absl::StatusOr<settings> MakeSettings(const KernelOptions& options,
                                      const KernelFeatures& features) {
  struct stat pid_namespace{};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) {
    return ErrnoFailure("cannot identify the PID namespace through /proc/self/ns/pid");
  }
  CgroupId cgroup;
  if (options.target.kind == TARGET_CGROUP) {
    ASSIGN_OR_RETURN(cgroup, ResolveCgroup(options.target.cgroup));
  }
  return settings{.cgroup_id = cgroup.id,
                  .wakeup_bytes = options.ring_bytes / 4,
                  .cgroup_hierarchy = cgroup.hierarchy,
                  .pid_namespace_inode = static_cast<__u32>(pid_namespace.st_ino),
                  .target = options.target.kind,
                  .track_waits = options.track_waits,
                  .resume_hook_is_late = ResumeHookLimit(features.resume_hook).has_value(),
                  .probe_jvms = options.probe_pauses || options.allocations_per_second != 0,
                  .allocations_per_window = static_cast<__u32>(options.allocations_per_second /
                                                               ALLOCATION_WINDOWS_PER_SECOND),
                  .selects_processes = options.selects_processes,
                  .children_inherit_exclusion = options.children_inherit_exclusion};
}

absl::Status ExplainLoadFailure(int error) {
  if (error == EPERM) {
    return Failure(
        "the kernel does not let this process load BPF programs; run it as root outside any user "
        "namespace, and check that no seccomp profile, security module or kernel lockdown "
        "forbids bpf()");
  }
  if (error == ENOMEM) {
    return Failure("no memory for the BPF maps; raise this cgroup's memory limit, or lower -F");
  }
  return Failure(
      "the kernel refused Everflame's BPF programs ({}); Linux 6.1 or later with BPF events is "
      "needed, and '--log-level debug' shows the kernel's reasons",
      std::generic_category().message(error));
}

}  // namespace

Programs::Programs() = default;
Programs::~Programs() = default;

void Programs::Deleter::operator()(everflame_bpf* skeleton) const {
  everflame_bpf__destroy(skeleton);
}
void Programs::Deleter::operator()(bpf_link* link) const { bpf_link__destroy(link); }

absl::StatusOr<std::unique_ptr<Programs>> Programs::Load(const KernelOptions& options,
                                                         const KernelFeatures& features) {
  std::unique_ptr<Programs> programs(new Programs);
  programs->skeleton_.reset(everflame_bpf__open());
  everflame_bpf* skeleton = programs->skeleton_.get();
  if (skeleton == nullptr) return ErrnoFailure("cannot open the embedded BPF programs");

  ASSIGN_OR_RETURN(skeleton->rodata->settings, MakeSettings(options, features));
  programs->SetWaitThreshold(kMillisecond);
  bpf_map__set_max_entries(skeleton->maps.ring, options.ring_bytes);
  bpf_map__set_max_entries(skeleton->maps.exclusions,
                           options.selects_processes ? MAX_EXCLUSIONS : 1);
  skeleton->bss->controls.awaits_verdicts = options.selects_processes;
  if (options.target.kind == TARGET_SHARED &&
      bpf_map__reuse_fd(skeleton->maps.shared_threads, options.target.shared_threads_fd) != 0) {
    return ErrnoFailure("cannot share the set of profiled threads");
  }
  programs->ChoosePrograms(options, features);
  if (const int error = everflame_bpf__load(skeleton); error != 0) {
    return ExplainLoadFailure(-error);
  }
  RETURN_IF_ERROR(programs->ListTargets(options.target));
  RETURN_IF_ERROR(programs->AttachAll(features));
  programs->uprobes_ = std::make_unique<Uprobes>(
      Uprobes::Handler{skeleton->progs.on_pause_point, skeleton->progs.on_pause_link},
      Uprobes::Handler{skeleton->progs.on_allocation, skeleton->progs.on_allocation_link});
  return programs;
}

void Programs::ChoosePrograms(const KernelOptions& options, const KernelFeatures& features) {
  const auto& programs = skeleton_->progs;
  const auto resumes_at = [&](ResumeHook hook) {
    return options.track_waits && features.resume_hook == hook;
  };
  bpf_program__set_autoload(programs.on_cpu_tick, options.sample_cpu);
  bpf_program__set_autoload(programs.on_switch, options.track_waits);
  bpf_program__set_autoload(programs.on_scheduler_exit, resumes_at(ResumeHook::kSchedulerExit));
  bpf_program__set_autoload(programs.on_finish_switch, resumes_at(ResumeHook::kKprobe));
  bpf_program__set_autoload(programs.on_user_return, resumes_at(ResumeHook::kUserReturn));
  bpf_program__set_autoload(programs.on_cgroup_move, options.target.kind == TARGET_CGROUP);
  bpf_program__set_autoload(programs.on_prepare_exec, features.has_prepare_exec_tracepoint);
  bpf_program__set_autoload(programs.on_parting_function, features.has_kprobes);
  bpf_program__set_autoload(programs.on_pause_point, options.probe_pauses);
  bpf_program__set_autoload(programs.on_allocation, options.allocations_per_second != 0);
  const bool has_links = HasUprobeLinks();
  for (const auto& [for_links, for_events] :
       {std::pair(programs.on_pause_link, programs.on_pause_point),
        std::pair(programs.on_allocation_link, programs.on_allocation)}) {
    bpf_program__set_autoload(for_links, has_links && bpf_program__autoload(for_events));
    bpf_program__set_expected_attach_type(for_links,
                                          static_cast<bpf_attach_type>(kUprobeLinkAttachType));
  }
}

absl::Status Programs::ListTargets(const Target& target) {
  if (target.pids.size() > MAX_TARGET_PIDS) {
    return InvalidInput("at most {} PIDs can be listed; use --cgroup or -a", +MAX_TARGET_PIDS);
  }
  const __u64 unseen = 0;
  for (const pid_t pid : target.pids) {
    if (bpf_map_update_elem(bpf_map__fd(skeleton_->maps.target_pids), &pid, &unseen, BPF_ANY) !=
        0) {
      return ErrnoFailure("cannot list PID {} as a target", pid);
    }
  }
  return absl::OkStatus();
}

absl::Status Programs::Keep(bpf_link* link, const bpf_program* program) {
  if (link == nullptr) {
    return Failure("cannot attach the BPF program {} ({}); run as root, or grant CAP_SYS_ADMIN",
                   bpf_program__name(program), std::generic_category().message(errno));
  }
  links_.emplace_back(link);
  return absl::OkStatus();
}

absl::Status Programs::AttachAll(const KernelFeatures& features) {
  const auto& programs = skeleton_->progs;
  // Exits and wake-ups come first, so that no thread is tracked without them.
  for (bpf_program* program :
       {programs.on_begin_exit, programs.on_exit, programs.on_scheduler_exit,
        programs.on_user_return, programs.on_switch, programs.on_prepare_exec, programs.on_exec,
        programs.on_new_task, programs.on_cgroup_move}) {
    if (!bpf_program__autoload(program)) continue;
    RETURN_IF_ERROR(Keep(bpf_program__attach(program), program));
  }
  const auto probe = [this](bpf_program* program, const char* function) {
    if (!bpf_program__autoload(program)) return absl::OkStatus();
    return Keep(bpf_program__attach_kprobe(program, /*retprobe=*/false, function), program);
  };
  RETURN_IF_ERROR(probe(programs.on_finish_switch, features.finish_switch_symbol.c_str()));
  // Without these two, only the samples inside exit and exec are marked as truncated.
  probe(programs.on_parting_function, "do_exit").IgnoreError();
  if (!features.has_prepare_exec_tracepoint) {
    probe(programs.on_parting_function, "begin_new_exec").IgnoreError();
  }

  sweep_.reset(bpf_program__attach(programs.on_sweep));
  if (!sweep_) return ErrnoFailure("cannot attach the task iterator");
  return absl::OkStatus();
}

int Programs::ring_fd() const { return bpf_map__fd(skeleton_->maps.ring); }
int Programs::cpu_tick_program_fd() const { return bpf_program__fd(skeleton_->progs.on_cpu_tick); }
kernel_losses Programs::losses() const { return skeleton_->bss->losses; }
uint64_t Programs::samples_taken() const { return skeleton_->bss->samples_taken; }
void Programs::StopSampling() { skeleton_->bss->controls.stopped = true; }

int64_t Programs::RunTimeNs() const {
  int64_t total_ns = 0;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton_->obj) {
    bpf_prog_info info{};
    __u32 size = sizeof(info);
    if (!bpf_program__autoload(program)) continue;
    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
    total_ns += static_cast<int64_t>(info.run_time_ns);
  }
  return total_ns;
}

void Programs::WakeAtThreadExits() { skeleton_->bss->controls.exits_wake_agent = true; }

void Programs::SetWaitThreshold(int64_t threshold_ns) {
  skeleton_->bss->controls.wait_threshold_ns = threshold_ns;
}

int Programs::threads_fd() const { return bpf_map__fd(skeleton_->maps.thread_states); }

bool Programs::Exclude(const thread_identity& process) {
  exclusion verdict{.process_start_ns = process.process_start_ns, .exec_count = process.exec_count};
  std::memcpy(verdict.name, process.process_name, NAME_BYTES);
  return bpf_map_update_elem(bpf_map__fd(skeleton_->maps.exclusions), &process.pid, &verdict,
                             BPF_ANY) == 0;
}

void Programs::Readmit(const thread_identity& process) {
  bpf_map_delete_elem(bpf_map__fd(skeleton_->maps.exclusions), &process.pid);
}

void Programs::StopAwaitingVerdicts() { skeleton_->bss->controls.awaits_verdicts = 0; }

absl::Status Programs::Sweep(bool take_stacks, const std::function<void()>& drain) {
  skeleton_->bss->controls.sweep_takes_stacks = take_stacks;
  const Descriptor iterator(bpf_iter_create(bpf_link__fd(sweep_.get())));
  if (!iterator) return ErrnoFailure("cannot start a sweep of the threads");
  // The largest stacks of this many threads fit in half of the smallest ring.
  std::array<char, size_t{7} * SWEEP_BYTES_PER_STACK> progress{};
  while (true) {
    const ssize_t count = read(iterator.get(), progress.data(), progress.size());
    if (count < 0 && errno != EAGAIN && errno != EINTR)
      return ErrnoFailure("cannot sweep the threads");
    drain();
    if (count == 0) return absl::OkStatus();
  }
}

}  // namespace everflame
