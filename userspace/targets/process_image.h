#pragma once

#include "userspace/base/token_bucket.h"
#include "userspace/targets/code_map.h"
#include "userspace/targets/image_context.h"

namespace everflame {

// One process between two execs: its code, its runtimes and its labels.
class ProcessImage final : public RuntimeHost {
 public:
  ProcessImage(uint64_t id, pid_t pid, ImageContext& context);

  // Each copies what its system call keeps.
  void InheritAtFork(ProcessImage& parent);
  void InheritAtExec(const ProcessImage& previous);

  // For when the process has exited or has called exec. It lets go of the files.
  void End();
  bool has_ended() const { return has_ended_; }

  // How much of a stretch of time it is known to have run for.
  int64_t LivedNs(int64_t from_ns, int64_t to_ns) const;

  void AddMapping(Mapping mapping);
  void ReplaceMappings(std::vector<Mapping> mappings);
  bool IsMapped(uint64_t address) { return code_.Find(address) != nullptr; }
  void OpenMappedFiles();
  // A file is usually opened when a frame first lies in it. This opens those that might be out of
  // reach by then: a wait is seen only as it ends, and the process may exit right after it.
  void OpenFilesAtRisk();
  void OpenProgramFile();
  void ReleaseCaches(Pressure pressure);

  // Call this with each record, before its stack is walked.
  void Observe(const Record& record);
  SharedProcessLabels Labels();
  // Whether a runtime may yet say which program it runs.
  bool IsStarting() const;
  // A container's runtime moves a process into its cgroup after starting it.
  void NoticeCgroupMove(int64_t now_ns);
  ProcessRuntimes::List runtimes() const { return runtimes_.all(); }

  // Replaces `frames`, which are valid until the next call.
  WalkEnd Walk(const Record& record, const StackCopy& stack, size_t max_depth,
               std::vector<Frame>& frames);
  // Whether the stack ends in the slow path of one of Rust's locks, which may have no name.
  bool WaitsInRustLock(const Stack& stack);
  // No file unless the address lies in one's .data or .bss.
  Variable FindVariable(uint64_t address);

  uint64_t id() const override { return id_; }
  const thread_identity& latest() const override { return latest_; }
  const ProcessMemory& memory() const override { return memory_; }
  std::shared_ptr<ProcessRoot> root() override;
  std::optional<uint64_t> FindMapping(absl::FunctionRef<bool(const MappedCode&)> matches) override;
  Descriptor OpenInode(uint64_t address) override;
  const CodeRegion* FindRegion(uint64_t address) override;
  Frame NameGeneratedCode(uint64_t address) override;
  size_t ReadCode(uint64_t address, std::span<uint8_t> out) override;
  std::span<FrameUnwinder* const> unwinders() override { return unwinders_; }

 private:
  void LoadSurroundings();
  void OnMappingsChanged();
  void RetryFailedFiles();
  void TakeCgroups(std::string_view memberships, bool is_alive);
  void TakeCgroupsOf(const Record& record);
  void OfferAllMappings();
  std::string FullName();

  const uint64_t id_;
  const pid_t pid_;
  ImageContext& context_;
  CodeMap code_;
  ProcessMemory memory_;

  thread_identity latest_{};
  int64_t sample_ns_ = 0;
  int64_t first_seen_ns_ = INT64_MAX;
  int64_t exited_ns_ = INT64_MAX;
  bool is_kernel_thread_ = false;

  bool surroundings_loaded_ = false;
  bool has_ended_ = false;
  bool has_opened_all_ = false;
  bool labels_have_program_name_ = false;
  BinaryCache::Root root_;
  TokenBucket file_retries_{kSecond / 2};
  std::string service_;
  PodClaim claim_;
  bool claim_is_from_record_ = false;
  int64_t next_cgroup_check_ns_ = 0;
  SharedProcessLabels labels_;

  ProcessRuntimes runtimes_{*this, context_.loaders};
  absl::InlinedVector<FrameUnwinder*, 2> unwinders_;  // Of the current walk.
};

}  // namespace everflame
