#pragma once

#include "bpf/abi/record.h"
#include "userspace/base/memory_governor.h"
#include "userspace/collector/record/generated_code.h"
#include "userspace/collector/record/stack.h"
#include "userspace/collector/record/watched_jvm.h"
#include "userspace/targets/code_map.h"

namespace everflame {

// One process between two execs: its code and its labels.
class ProcessImage final : public AddressSpace {
 public:
  ProcessImage(uint64_t id, pid_t pid, ImageContext& context);

  // Each copies what its system call keeps.
  void InheritAtFork(ProcessImage& parent);
  void InheritAtExec(const ProcessImage& previous);

  // For when the process has exited or has called exec. It lets go of the files.
  void End();
  bool has_ended() const { return has_ended_; }

  uint64_t id() const { return id_; }
  void AddMapping(Mapping mapping);
  void ReplaceMappings(std::vector<Mapping> mappings);
  bool IsMapped(uint64_t address) { return code_.Find(address) != nullptr; }
  void OpenMappedFiles();
  // A file is usually opened when a frame first lies in it. This opens those that might be out of
  // reach by then: a wait is seen only as it ends, and the process may exit right after it.
  void OpenFilesAtRisk();
  void OpenProgramFile();
  // Forgets what can be read again, and also perf map entries if `pressure` is high.
  void ReleaseCaches(Pressure pressure);

  // Call this with each record, before its stack is walked.
  void Observe(const record& record);
  // And then this, once the mappings are up to date: the labels depend on it.
  void PollJvm();
  std::shared_ptr<const ProcessLabels> Labels();
  bool IsStartingJvm() const { return watched_ && !has_ended_ && watched_->is_starting(); }
  // A runtime moves a process into its container after starting it.
  void NoticeCgroupMove(int64_t now_ns);

  // Null unless the process is a HotSpot JVM that has started up and can be read.
  hotspot::Jvm* jvm();
  // Null unless libjvm.so has been mapped since the last call. That is long before jvm() works.
  const CodeRegion* TakeNewLibJvm();
  // The very inode that the process maps, which uprobes need. A region's ElfFile may read another
  // with the same bytes. Empty on failure.
  Descriptor OpenLibJvm();
  WatchedJvm* watched_jvm() { return watched_.get(); }
  // Makes the next TakeNewLibJvm() offer the library again.
  void PutBackLibJvm() { may_have_new_libjvm_ = true; }
  std::optional<RuntimeUsage> TakeUsage();

  // Replaces `frames`, which are valid until the next call.
  WalkEnd Walk(const Registers& registers, const StackCopy& stack, size_t max_depth,
               std::vector<Frame>& frames);
  // Whether the stack ends in the slow path of one of Rust's locks, which may have no name.
  bool WaitsInRustLock(const Stack& stack);
  const ProcessMemory& memory() const { return memory_; }

  const CodeRegion* FindRegion(uint64_t address) override;
  Frame NameGeneratedCode(uint64_t address) override;
  size_t ReadCode(uint64_t address, std::span<uint8_t> out) override;
  ManagedRuntime* runtime() override { return watched_ ? watched_->jvm().unwinder() : nullptr; }

 private:
  void LoadSurroundings();
  void RetryFailedFiles();
  void TakeCgroups(std::string_view memberships, bool is_alive);
  void OpenJvm();
  std::string FullName();
  std::string_view RuntimeName();

  const uint64_t id_;
  const pid_t pid_;
  ImageContext& context_;
  CodeMap code_;
  ProcessMemory memory_;

  thread_identity latest_{};  // Its tid is our way into /proc: the leader may have exited.
  int64_t sample_ns_ = 0;
  bool is_kernel_thread_ = false;

  bool surroundings_loaded_ = false;
  bool has_ended_ = false;
  bool has_opened_all_ = false;
  BinaryCache::Root root_;
  int64_t next_retry_ns_ = 0;
  std::string service_;
  PodClaim claim_;
  int64_t next_cgroup_check_ns_ = 0;
  std::shared_ptr<const ProcessLabels> labels_;

  std::unique_ptr<GeneratedCode> generated_;
  std::unique_ptr<WatchedJvm> watched_;
  bool may_be_new_jvm_ = false;  // Something was mapped since we last looked.
  bool may_have_new_libjvm_ = false;
  int jvm_attempts_ = 0;
};

}  // namespace everflame
