#pragma once

#include "userspace/runtime/hotspot/probes/jvm_probes.h"

namespace everflame::hotspot {

struct JvmLoader final : RuntimeLoader {
  explicit JvmLoader(RuntimeContext& session) : context(session) {}

  std::unique_ptr<Runtime> Load(RuntimeHost& host) override;
  void OnSessionEnd() override;

  RuntimeContext& context;
  SharedBudget memory{context.options.max_cache_bytes};
  ProbedLibraries probed_libraries;
  bool has_seen_jvm = false;
};

// A process that has mapped libjvm.so. Its probes are set at once, which is long before it can be
// read.
class JvmRuntime final : public Runtime {
 public:
  JvmRuntime(RuntimeHost& host, JvmLoader& loader) : host_(host), loader_(loader) {}

  void OnMappingsChanged() override { may_open_ = may_probe_ = true; }
  void Observe(const Record& record) override;
  void ReleaseMemory(Pressure pressure) override;

  std::string_view ProgramName() const override;
  bool IsStarting() const override { return watched_ && watched_->meter().is_starting(); }
  std::unique_ptr<RuntimeThread> NewThread() override;

  FrameUnwinder* unwinder() override { return jvm() != nullptr ? jvm()->unwinder() : nullptr; }
  WalkEnd Walk(const Record& record, std::vector<Frame>& frames, WalkAttempt attempt) override;
  std::span<const Frame> ShownFrames(const Record& record,
                                     std::span<const Frame> frames) const override;
  void Annotate(const Record& record, const StackPtr& stack,
                SampleAnnotations& annotations) override;
  LockOwner FindLockOwner(uint32_t inner_tid, const Stack& stack) override {
    return watched_ ? watched_->FindLockOwner(inner_tid, stack) : LockOwner();
  }

  void Probe(const Record& record) override;
  bool OnProbeHit(const Record& record) override {
    return probes_ && probes_->OnHit(record, jvm());
  }
  void StopProbing() override;

  bool Report(RuntimeReport& report) override;

 private:
  // Null unless the JVM has started up and can be read.
  Jvm* jvm();
  // Null unless its file can be read.
  const CodeRegion* FindLibJvm();
  void Open();
  void AttachProbes();

  RuntimeHost& host_;
  JvmLoader& loader_;
  std::unique_ptr<WatchedJvm> watched_;
  std::unique_ptr<JvmProbes> probes_;
  int open_attempts_ = 0;
  bool may_open_ = false;  // Something has changed since the last try.
  bool may_probe_ = false;
  bool is_over_probe_limit_ = false;  // In this batch.
};

}  // namespace everflame::hotspot
