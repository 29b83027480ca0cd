#pragma once

#include "bpf/abi/record.h"
#include "userspace/collector/code_map.h"
#include "userspace/collector/jvm_meter.h"
#include "userspace/collector/raw_profile.h"
#include "userspace/runtime/hotspot/java_threads.h"
#include "userspace/runtime/hotspot/jvm.h"

namespace everflame {

// What the images of one recording share.
struct ImageContext {
  BinaryCache binaries;
  PerfMapLimits perf_map_limits;
  size_t max_perf_map_bytes = 0;  // For all of them.
  int64_t start_ns = 0;
  size_t max_java_bytes = 0;  // For the code and methods of all JVMs.
  size_t java_bytes = 0;
  size_t perf_map_bytes = 0;
  size_t new_mapping_bytes = 0;  // In this period.
  Health::Counts discarded;
  uint64_t batch = 0;  // Counts drains. What is read from a target is checked once in each.
  bool saw_java = false;
  bool saw_fleeting_code = false;  // Generated code, or a program that has just started.
};

// One process between two execs: its code and its labels.
class ProcessImage final : public AddressSpace {
 public:
  ProcessImage(uint64_t id, pid_t pid, ImageContext& context);
  ~ProcessImage() override;

  // Each copies what its system call keeps.
  void InheritAtFork(ProcessImage& parent);
  void InheritAtExec(const ProcessImage& previous);

  uint64_t id() const { return id_; }
  void AddMapping(Mapping mapping);
  void ReplaceMappings(std::vector<Mapping> mappings);
  bool IsMapped(uint64_t address) { return code_.Find(address) != nullptr; }
  void OpenMappedFiles();

  // Call this with each record, before its stack is walked.
  void Observe(const record& record);
  std::shared_ptr<const ProcessLabels> Labels();

  // Null unless the process is a HotSpot JVM that has started up and can be read.
  hotspot::Jvm* jvm();
  // Null unless libjvm.so has been mapped since the last call. That is long before jvm() works.
  const CodeRegion* TakeNewLibJvm();
  hotspot::JavaThreads* java_threads() { return java_threads_.get(); }
  std::optional<JvmUsage> TakeJvmUsage();

  // Replaces `frames`, which are valid until the next call. Returns whether they reach the root.
  bool Walk(const Registers& registers, const StackCopy& stack, size_t max_depth,
            std::vector<Frame>& frames);

  const CodeRegion* FindRegion(uint64_t address) override;
  Frame NameGeneratedCode(uint64_t address) override;
  size_t ReadCode(uint64_t address, std::span<uint8_t> out) override;
  ManagedRuntime* runtime() override { return jvm_ ? jvm_->unwinder() : nullptr; }

 private:
  void LoadSurroundings();
  void OpenJvm();
  void WatchJvm();
  void LimitJavaMemory(hotspot::JavaUnwinder& java);
  void PollPerfMap();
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
  BinaryCache::Root root_;
  std::string service_;
  std::shared_ptr<const ProcessLabels> labels_;

  std::unique_ptr<hotspot::Jvm> jvm_;
  std::unique_ptr<hotspot::JavaThreads> java_threads_;
  std::unique_ptr<JvmMeter> jvm_meter_;
  bool may_be_new_jvm_ = false;  // Something was mapped since we last looked.
  bool may_have_new_libjvm_ = false;
  int jvm_attempts_ = 0;
  size_t counted_java_bytes_ = 0;

  std::shared_ptr<UnnamedCode> unnamed_;  // Holds the perf map.
  uint64_t polled_in_batch_ = 0;
  size_t counted_map_bytes_ = 0;
  uint64_t counted_bad_lines_ = 0;
  uint64_t counted_dropped_entries_ = 0;
  int64_t unix_offset_ns_ = 0;
  std::vector<std::shared_ptr<const NamedCode>> named_in_walk_;
};

}  // namespace everflame
