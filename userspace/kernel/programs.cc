#include "userspace/kernel/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "everflame.skel.h"
#include "userspace/base/clock.h"
#include "userspace/kernel/cpus/cpu_list.h"
#include "userspace/kernel/uprobes/link.h"
#include "userspace/kernel/uprobes/uprobes.h"
#include "userspace/kernel/wake_paths.h"
#include "userspace/process/cgroup.h"
#include "userspace/process/descendants.h"

namespace everflame {
namespace {

absl::StatusOr<settings> MakeSettings(const KernelOptions& options, const Hooks& hooks) {
  struct stat pid_namespace{};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) {
    return ErrnoFailure("cannot identify the PID namespace through /proc/self/ns/pid");
  }
  CgroupId cgroup;
  if (options.target.kind == TARGET_CGROUP) {
    ASSIGN_OR_RETURN(cgroup, ResolveCgroup(options.target.cgroup));
  }
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return settings{.cgroup_id = cgroup.id,
                  .wakeup_bytes = options.ring_bytes / 4,
                  .scheduler_tick_ns = static_cast<__u64>(tick.tv_nsec),
                  .cgroup_hierarchy = cgroup.hierarchy,
                  .pid_namespace_inode = static_cast<__u32>(pid_namespace.st_ino),
                  .target = options.target.kind,
                  .track_waits = options.track_waits,
                  .resume_hook_is_late = IsLate(hooks.resume_hook),
                  .probes_runtimes = options.probe_pauses || options.allocations_per_second != 0,
                  .allocations_per_window = static_cast<__u32>(options.allocations_per_second /
                                                               ALLOCATION_WINDOWS_PER_SECOND),
                  .selects_processes = options.selects_processes,
                  .children_inherit_exclusion = options.children_inherit_exclusion,
                  .reports_cgroups = options.reports_cgroups};
}

// Before Linux 6.16 each CPU sets this many places of an LRU map aside, whatever its size.
uint32_t ExclusionPlaces() { return MAX_EXCLUSIONS + 128 * OnlineCpus().size(); }

// Returns whether there are any.
bool SetWakePaths(everflame_bpf& skeleton) {
  static const std::vector<wake_path> kPaths = FindWakePaths();
  std::ranges::copy(kPaths, skeleton.rodata->wake_paths);
  return !kPaths.empty();
}

absl::Status ExplainLoadFailure(int error) {
  if (IsLockedDownForConfidentiality()) {
    return Failure(
        "kernel lockdown is in confidentiality mode, which forbids BPF programs to read kernel "
        "memory; boot with lockdown=integrity, which is enough for Secure Boot");
  }
  if (error == EPERM) {
    return Failure(
        "the kernel does not let this process load BPF programs; run it as root outside any user "
        "namespace, and check that no seccomp profile or security module "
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

Programs::Programs(const KernelFeatures& features, Hooks hooks)
    : features_(features), hooks_(std::move(hooks)) {}
Programs::~Programs() = default;

void Programs::Deleter::operator()(everflame_bpf* skeleton) const {
  everflame_bpf__destroy(skeleton);
}
void Programs::Deleter::operator()(bpf_link* link) const { bpf_link__destroy(link); }

absl::StatusOr<std::unique_ptr<Programs>> Programs::Load(const KernelOptions& options,
                                                         const KernelFeatures& features) {
  // The settings depend on the hooks and are fixed by loading, so each refusal means a new start.
  for (Refusals refusals;;) {
    const size_t known = refusals.size();
    std::unique_ptr<Programs> programs(
        new Programs(features, ChooseHooks(options, features, refusals)));
    absl::Status status = programs->Start(options, refusals);
    if (refusals.size() != known) continue;
    if (!status.ok()) return status;
    return programs;
  }
}

absl::Status Programs::Start(const KernelOptions& options, Refusals& refusals) {
  RETURN_IF_ERROR(Open(options));
  ChoosePrograms(options);
  if (const int error = everflame_bpf__load(skeleton_.get()); error != 0) {
    if (error != -ENOMEM) FindUnloadable(options, refusals);
    return ExplainLoadFailure(-error);
  }
  RETURN_IF_ERROR(ListTargets(options.target.pids));
  RETURN_IF_ERROR(AttachAll(refusals));
  // As late as can be, since children are being started meanwhile.
  if (options.target.kind == TARGET_PIDS) RETURN_IF_ERROR(ListOrNoteChildren(options.target));
  const auto& programs = skeleton_->progs;
  uprobes_ = std::make_unique<Uprobes>(
      *skeleton_->obj, Uprobes::Handler{programs.on_pause_point, programs.on_pause_link},
      Uprobes::Handler{programs.on_allocation, programs.on_allocation_link});
  return absl::OkStatus();
}

absl::Status Programs::Open(const KernelOptions& options) {
  skeleton_.reset(everflame_bpf__open());
  if (!skeleton_) return ErrnoFailure("cannot open the embedded BPF programs");
  ASSIGN_OR_RETURN(skeleton_->rodata->settings, MakeSettings(options, hooks_));
  SetWaitThreshold(kMillisecond);
  skeleton_->bss->controls.awaits_filter = options.selects_processes;
  const auto& maps = skeleton_->maps;
  bpf_map__set_max_entries(maps.ring, options.ring_bytes);
  bpf_map__set_max_entries(maps.exclusions, options.selects_processes ? ExclusionPlaces() : 1);
  if (options.target.kind == TARGET_SHARED &&
      bpf_map__reuse_fd(maps.shared_threads, options.target.shared_threads_fd) != 0) {
    return ErrnoFailure("cannot share the set of profiled threads");
  }
  for (bpf_program* program :
       {skeleton_->progs.on_pause_link, skeleton_->progs.on_allocation_link}) {
    bpf_program__set_expected_attach_type(program,
                                          static_cast<bpf_attach_type>(kUprobeLinkAttachType));
  }
  return absl::OkStatus();
}

void Programs::ChoosePrograms(const KernelOptions& options) {
  bpf_program__set_autoload(skeleton_->progs.on_cpu_tick, options.sample_cpu);
  bpf_program__set_autoload(skeleton_->progs.on_switch, options.track_waits);
  bpf_program__set_autoload(skeleton_->progs.on_waking,
                            !IsLate(hooks_.resume_hook) && SetWakePaths(*skeleton_));
  bpf_program__set_autoload(skeleton_->progs.on_task_free, !options.track_waits);
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton_->obj) {
    if (hooks_.optional_programs.contains(bpf_program__name(program))) {
      bpf_program__set_autoload(program, true);
    }
  }
}

// libbpf loads all or nothing, and does not say which program failed.
void Programs::FindUnloadable(const KernelOptions& options, Refusals& refusals) const {
  for (const std::string& name : hooks_.optional_programs) {
    Programs trial(features_, hooks_);
    if (!trial.Open(options).ok()) return;
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, trial.skeleton_->obj) {
      bpf_program__set_autoload(program, bpf_program__name(program) == name);
    }
    if (const int error = everflame_bpf__load(trial.skeleton_.get()); error != 0) {
      refusals.emplace(name, -error);
    }
  }
}

absl::Status Programs::ListTargets(const std::vector<pid_t>& pids) {
  if (pids.size() > MAX_TARGET_PIDS) {
    return InvalidInput("at most {} PIDs can be listed; use --cgroup or -a", +MAX_TARGET_PIDS);
  }
  const __u64 unseen = 0;
  for (const pid_t pid : pids) {
    if (bpf_map_update_elem(bpf_map__fd(skeleton_->maps.target_pids), &pid, &unseen, BPF_NOEXIST) !=
            0 &&
        errno != EEXIST) {
      return ErrnoFailure("cannot list PID {} as a target", pid);
    }
  }
  return absl::OkStatus();
}

absl::Status Programs::ListOrNoteChildren(const Target& target) {
  const std::vector<Descendant> children = FindDescendants(target.pids);
  if (children.empty()) return absl::OkStatus();
  if (!target.with_children) {
    left_out_children_ = DescribeDescendants(children);
    return absl::OkStatus();
  }
  std::vector<pid_t> pids = target.pids;
  for (const Descendant& child : children) pids.push_back(child.pid);
  return ListTargets(pids);
}

absl::Status Programs::AttachAll(Refusals& refusals) {
  const auto keep = [&](const bpf_program* program, bpf_link* link) {
    if (link != nullptr) {
      links_.emplace_back(link);
      return absl::OkStatus();
    }
    const int error = errno;
    const char* name = bpf_program__name(program);
    if (hooks_.optional_programs.contains(name)) refusals.emplace(name, error);
    return Failure("cannot attach the BPF program {} ({}); run as root, or grant CAP_SYS_ADMIN",
                   name, std::generic_category().message(error));
  };
  const auto& programs = skeleton_->progs;
  // Exits and wake-ups come first, so that no thread is tracked without them.
  for (bpf_program* program :
       {programs.on_begin_exit, programs.on_exit, programs.on_scheduler_exit,
        programs.on_user_return, programs.on_waking, programs.on_migration,
        programs.on_first_wakeup, programs.on_switch, programs.on_prepare_exec, programs.on_exec,
        programs.on_task_free, programs.on_rename, programs.on_new_task, programs.on_cgroup_move}) {
    if (!bpf_program__autoload(program)) continue;
    RETURN_IF_ERROR(keep(program, bpf_program__attach(program)));
  }
  for (const auto& [name, function] : hooks_.kprobes) {
    const bpf_program* program = bpf_object__find_program_by_name(skeleton_->obj, name.c_str());
    RETURN_IF_ERROR(
        keep(program, bpf_program__attach_kprobe(program, /*retprobe=*/false, function.c_str())));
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

const std::vector<std::string>& Programs::Names() {
  static const std::vector<std::string> kNames = [] {
    std::vector<std::string> names;
    size_t size = 0;
    const void* bytes = everflame_bpf__elf_bytes(&size);
    bpf_object* object = bpf_object__open_mem(bytes, size, nullptr);
    if (object == nullptr) return names;
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, object) {
      names.emplace_back(bpf_program__name(program));
    }
    bpf_object__close(object);
    return names;
  }();
  return kNames;
}

void Programs::WakeAtThreadExits() { skeleton_->bss->controls.exits_wake_agent = true; }

void Programs::SetTickWeight(int64_t weight_ns) {
  skeleton_->bss->controls.tick_weight_ns = weight_ns;
}

void Programs::SetWaitThreshold(int64_t threshold_ns) {
  skeleton_->bss->controls.wait_threshold_ns = threshold_ns;
}

size_t Programs::ExclusionBytes() const {
  constexpr size_t kBytesPerPlace = 80 + sizeof(exclusion);  // With its share of the buckets.
  return kBytesPerPlace * bpf_map__max_entries(skeleton_->maps.exclusions);
}

int Programs::threads_fd() const { return bpf_map__fd(skeleton_->maps.thread_states); }

bool Programs::StillWaits(uint32_t wait_ticket) const {
  // The reads of the thread's stack must not pass this one.
  std::atomic_thread_fence(std::memory_order_acquire);
  return std::atomic_ref(skeleton_->bss->wait_tickets[wait_ticket % WAIT_TICKETS]) == wait_ticket;
}

void Programs::SetBlindCopyBytes(size_t slot, size_t bytes) {
  skeleton_->bss->blind_copy_pieces[slot] = bytes < MAX_COPY_BYTES ? bytes / STACK_PIECE_BYTES : 0;
}

bool Programs::Exclude(const thread_identity& process) {
  exclusion entry{.process_start_ns = process.process_start_ns, .exec_count = process.exec_count};
  std::memcpy(entry.name, process.process_name, NAME_BYTES);
  return bpf_map_update_elem(bpf_map__fd(skeleton_->maps.exclusions), &process.pid, &entry,
                             BPF_ANY) == 0;
}

void Programs::Readmit(const thread_identity& process) {
  bpf_map_delete_elem(bpf_map__fd(skeleton_->maps.exclusions), &process.pid);
}

void Programs::StopAwaitingFilter() { skeleton_->bss->controls.awaits_filter = 0; }

absl::Status Programs::Sweep(sweep_depth depth, const std::function<void()>& drain) {
  skeleton_->bss->controls.sweep_depth = depth;
  const Descriptor iterator(bpf_iter_create(bpf_link__fd(sweep_.get())));
  if (!iterator) return ErrnoFailure("cannot start a sweep of the threads");
  // One byte for each thread. Their records fill a tenth of the smallest ring.
  std::array<char, 256> progress{};
  while (true) {
    const ssize_t count = read(iterator.get(), progress.data(), progress.size());
    if (count < 0 && errno != EAGAIN && errno != EINTR)
      return ErrnoFailure("cannot sweep the threads");
    drain();
    if (count == 0) return absl::OkStatus();
  }
}

}  // namespace everflame
