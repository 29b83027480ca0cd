#pragma once

#include "userspace/runtime/hotspot/probes/class_names.h"
#include "userspace/runtime/hotspot/probes/probe_points.h"
#include "userspace/runtime/hotspot/watched_jvm.h"

namespace everflame::hotspot {

// A reason in SessionStats::discarded. A JVM is not probed while the filter awaits its main class.
constexpr std::string_view kStartUpsNotProbed = "jvm_start_ups_not_probed";

// The probe points of one libjvm.so. Finding them reads all its symbols, so JVMs share them.
struct ProbedLibrary {
  std::shared_ptr<const ElfFile> file;
  ProbePoints points;
};
using ProbedLibraries = std::vector<std::weak_ptr<const ProbedLibrary>>;

// Keeps uprobes on one JVM, and reads what they report.
class JvmProbes {
 public:
  // Null if the session has as many as it may. `libjvm` must have a file that could be read.
  static std::unique_ptr<JvmProbes> Attach(RuntimeHost& host, const CodeRegion& libjvm,
                                           RuntimeContext& context, ProbedLibraries& libraries);

  // In these, `jvm` is null until it can be read.
  void Check(const Record& record, Jvm* jvm);
  bool OnHit(const Record& record, Jvm* jvm);
  // For a RECORD_ALLOCATION. Null if the name cannot be read.
  std::shared_ptr<const std::string> AllocatedClass(const Record& record, Jvm* jvm);

 private:
  JvmProbes(const RuntimeHost& host, RuntimeContext& context,
            std::shared_ptr<const ProbedLibrary> library, uint64_t bias)
      : context_(context),
        image_(static_cast<uint32_t>(host.id())),
        pid_(static_cast<pid_t>(host.latest().pid)),
        library_(std::move(library)),
        bias_(bias) {}

  std::vector<Uprobes::Site> Sites();
  void CheckAttachment(Jvm* jvm);
  void OnPausePoint(const Record& record, PauseLog& log) const;

  RuntimeContext& context_;
  const uint32_t image_;
  const pid_t pid_;
  const std::shared_ptr<const ProbedLibrary> library_;
  const uint64_t bias_;
  std::shared_ptr<const Uprobes::Attachment> attachment_;  // Null if there is none, or no more.
  bool was_postponed_ = false;
  ClassNames classes_;
};

// An allocation's stack from its innermost Java frame on, or all of it if it has none.
std::span<const Frame> WithoutAllocatorFrames(std::span<const Frame> frames);

}  // namespace everflame::hotspot
