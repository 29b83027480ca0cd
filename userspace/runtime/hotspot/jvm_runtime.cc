#include "userspace/runtime/hotspot/jvm_runtime.h"

#include <spdlog/spdlog.h>
#include <sys/syscall.h>

#include "userspace/profile/names.h"
#include "userspace/runtime/hotspot/threads/jvm_thread.h"

namespace everflame::hotspot {

std::unique_ptr<Runtime> JvmLoader::Load(RuntimeHost& host) {
  return std::make_unique<JvmRuntime>(host, *this);
}

void JvmLoader::OnSessionEnd() {
  if (context.options.sample_allocations && !has_seen_jvm) {
    spdlog::warn("-e alloc records the allocations of HotSpot JVMs, and no target was one");
  }
}

const CodeRegion* JvmRuntime::FindLibJvm() {
  const auto start = host_.FindMapping([](const MappedCode& code) { return IsLibJvm(code.path); });
  const CodeRegion* region = start ? host_.FindRegion(*start) : nullptr;
  return region != nullptr && region->file != nullptr && region->file->elf ? region : nullptr;
}

Jvm* JvmRuntime::jvm() {
  if (!watched_ && std::exchange(may_open_, false)) Open();
  return watched_ ? &watched_->jvm() : nullptr;
}

void JvmRuntime::Open() {
  constexpr int kMaxAttempts = 3;
  // Its tables are filled in as the library is loaded, and so before it maps its code cache.
  if (open_attempts_ >= kMaxAttempts ||
      !host_.FindMapping([](const MappedCode& code) { return code.may_be_generated; })) {
    return;
  }
  const CodeRegion* libjvm = FindLibJvm();
  if (libjvm == nullptr) return;
  ++open_attempts_;
  const thread_identity& who = host_.latest();
  if (auto vm = Vm::Open(static_cast<pid_t>(who.pid), libjvm->file->elf, libjvm->bias); vm.ok()) {
    watched_ = std::make_unique<WatchedJvm>(*std::move(vm), who.process_start_ns, loader_.context,
                                            loader_.memory);
  } else if (open_attempts_ == 1) {
    ++loader_.context.discarded["jvms_not_readable"];
  }
}

void JvmRuntime::Observe(const Record& record) {
  if (record.Has(FLAG_EXITING) || jvm() == nullptr) return;
  jvm()->vm().memory = host_.memory();
  watched_->PollIfDue(record.time_ns);
}

void JvmRuntime::ReleaseMemory(Pressure) {
  may_open_ = true;  // A read that hung may work again.
  if (watched_) watched_->ReleaseMemory();
}

std::string_view JvmRuntime::ProgramName() const {
  return watched_ ? std::string_view(watched_->meter().main_name()) : "";
}

std::unique_ptr<RuntimeThread> JvmRuntime::NewThread() {
  return watched_ ? std::make_unique<JvmThread>(*watched_) : nullptr;
}

WalkEnd JvmRuntime::Walk(const Record& record, std::vector<Frame>& frames, WalkAttempt attempt) {
  return unwinder() != nullptr ? watched_->Walk(record.time_ns, frames, attempt) : attempt();
}

std::span<const Frame> JvmRuntime::ShownFrames(const Record& record,
                                               std::span<const Frame> frames) const {
  return record.kind == RECORD_ALLOCATION ? WithoutAllocatorFrames(frames) : frames;
}

void JvmRuntime::Annotate(const Record& record, const StackPtr& stack,
                          SampleAnnotations& annotations) {
  if (record.kind == RECORD_ALLOCATION && probes_) {
    annotations.sample_type = names::kAllocSpace;
    if (const auto name = probes_->AllocatedClass(record, jvm()))
      annotations.labels.Add(names::kClass, *name);
  }
  const Wait& wait = record.wait;
  if (wait.length_ns() == 0 || jvm() == nullptr) return;
  if (wait.blocked_ns > 0 && record.syscall == SYS_futex && stack) {
    watched_->AnnotateLock(record, *stack, annotations);
  }
  const PauseLog& log = jvm()->pauses();
  const int64_t start_ns = wait.end_ns - wait.length_ns();
  annotations.pause = wait.blocked_ns == 0 ? log.OverlapOfPreemption(start_ns, wait.end_ns)
                                           : log.Overlap(start_ns, start_ns + wait.blocked_ns);
}

void JvmRuntime::AttachProbes() {
  RuntimeContext& context = loader_.context;
  if (!context.options.probe_pauses && !context.options.sample_allocations) return;
  loader_.has_seen_jvm = true;
  const CodeRegion* libjvm = FindLibJvm();
  if (libjvm == nullptr) return;
  probes_ = JvmProbes::Attach(host_, *libjvm, context, loader_.probed_libraries);
  is_over_probe_limit_ = !probes_;
  const bool is_new = static_cast<int64_t>(host_.latest().process_start_ns) > context.start_ns;
  if (probes_ && context.options.sample_allocations && is_new && watched_ && !IsStarting()) {
    ++context.discarded[kStartUpsNotProbed];
  }
}

void JvmRuntime::Probe(const Record& record) {
  if (!probes_ && !is_over_probe_limit_ && std::exchange(may_probe_, false)) AttachProbes();
  if (probes_ && record.kind != RECORD_ON_CPU && record.kind != RECORD_WAIT &&
      record.kind != RECORD_WAKE)
    probes_->Check(record, jvm());
}

void JvmRuntime::StopProbing() {
  if (!probes_) return;
  probes_.reset();
  may_probe_ = true;
}

bool JvmRuntime::Report(RuntimeReport& report) {
  may_probe_ |= std::exchange(is_over_probe_limit_, false);
  if (watched_) watched_->TakeReadings(report.readings);
  return watched_ != nullptr;
}

}  // namespace everflame::hotspot
