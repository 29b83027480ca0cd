#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "userspace/base/descriptor.h"
#include "userspace/kernel/hooks.h"
#include "userspace/kernel/options.h"

struct bpf_link;
struct bpf_program;
struct everflame_bpf;

namespace everflame {

class Uprobes;

// The loaded BPF programs. All that they attach ends with this object, or with the process.
class Programs {
 public:
  // A hook that the kernel refuses gives way to the next lesser one.
  static absl::StatusOr<std::unique_ptr<Programs>> Load(const KernelOptions& options,
                                                        const KernelFeatures& features);

  // Of all the programs, whether a session loads them or not.
  static const std::vector<std::string>& Names();

  ~Programs();

  const KernelFeatures& features() const { return features_; }
  ResumeHook resume_hook() const { return hooks_.resume_hook; }
  const std::vector<Limitation>& limitations() const { return hooks_.limitations; }
  // Describes the targets' children that were already running, if they are not profiled.
  const std::string& left_out_children() const { return left_out_children_; }
  size_t ExclusionBytes() const;

  Uprobes& uprobes() { return *uprobes_; }
  int ring_fd() const;
  int cpu_tick_program_fd() const;
  kernel_losses losses() const;
  uint64_t samples_taken() const;
  // From now on, only sweeps take samples.
  void StopSampling();
  // It grows only while somebody has the kernel's BPF statistics switched on.
  int64_t RunTimeNs() const;
  // The time that each on-CPU sample stands for.
  void SetTickWeight(int64_t weight_ns);
  void SetWaitThreshold(int64_t threshold_ns);
  void WakeAtThreadExits();
  int threads_fd() const;
  // With `selects_processes`, no stack is taken before this.
  void StopAwaitingFilter();

  // KernelControl describes these.
  bool StillWaits(uint32_t wait_ticket) const;
  void SetBlindCopyBytes(size_t slot, size_t bytes);
  bool Exclude(const thread_identity& process);
  void Readmit(const thread_identity& process);

  // `drain` is called after each batch of threads, so that their records fit in the ring.
  absl::Status Sweep(sweep_depth depth, const std::function<void()>& drain);

 private:
  struct Deleter {
    void operator()(everflame_bpf* skeleton) const;
    void operator()(bpf_link* link) const;
  };
  using Link = std::unique_ptr<bpf_link, Deleter>;

  Programs(const KernelFeatures& features, Hooks hooks);

  // These add the optional programs that they fail on to `refusals`.
  absl::Status Start(const KernelOptions& options, Refusals& refusals);
  void FindUnloadable(const KernelOptions& options, Refusals& refusals) const;
  absl::Status AttachAll(Refusals& refusals);

  absl::Status Open(const KernelOptions& options);
  void ChoosePrograms(const KernelOptions& options);
  absl::Status ListTargets(const std::vector<pid_t>& pids);
  absl::Status ListOrNoteChildren(const Target& target);

  const KernelFeatures features_;
  const Hooks hooks_;
  std::string left_out_children_;
  std::unique_ptr<everflame_bpf, Deleter> skeleton_;
  std::vector<Link> links_;
  Link sweep_;
  std::unique_ptr<Uprobes> uprobes_;
};

}  // namespace everflame
