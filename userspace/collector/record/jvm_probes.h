#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/kernel/record_view.h"
#include "userspace/kernel/uprobes/uprobes.h"
#include "userspace/runtime/hotspot/probes/class_names.h"
#include "userspace/runtime/hotspot/probes/probe_points.h"
#include "userspace/targets/process_image.h"

namespace everflame {

struct JvmProbeOptions {
  bool pauses = false;
  bool allocations = false;
  size_t max_jvms = 0;
};

// Keeps uprobes on each JVM among the targets while it lives, and reads what they report.
class JvmProbes {
 public:
  // A reason in SessionStats::discarded. A JVM is not probed while the gate waits for its main
  // class.
  static constexpr std::string_view kStartUpsNotProbed = "jvm_start_ups_not_probed";

  JvmProbes(const JvmProbeOptions& options, Uprobes* uprobes, ImageContext& context)
      : options_(options), uprobes_(uprobes), context_(context) {}

  // Call this with each record. False for one that is to be ignored.
  bool OnRecord(const RecordView& view, const std::shared_ptr<ProcessImage>& image);
  // For a RECORD_ALLOCATION. Null if the name cannot be read.
  std::shared_ptr<const std::string> AllocatedClass(const RecordView& view, ProcessImage& image);

  // For a process that is no longer profiled.
  void Detach(const ProcessImage& image) { jvms_.erase(image.id()); }
  void EndPeriod(bool is_last);

 private:
  using Points = std::shared_ptr<const hotspot::ProbePoints>;

  struct Probed {
    std::weak_ptr<ProcessImage> image;
    pid_t pid = 0;
    std::shared_ptr<const ElfFile> libjvm;
    uint64_t bias = 0;
    Points points;
    std::shared_ptr<const Uprobes::Attachment> attachment;  // Null if there is none, or no more.
    bool was_postponed = false;
    hotspot::ClassNames classes;
  };

  void Attach(const RecordView& view, const std::shared_ptr<ProcessImage>& image,
              const CodeRegion& library);
  Points PointsOf(const std::shared_ptr<const ElfFile>& libjvm) const;
  std::vector<Uprobes::Site> SitesFor(const Probed& probed, uint64_t image);
  void CheckAttachment(Probed& probed);
  void OnPausePoint(const RecordView& view, const Probed& probed, hotspot::Jvm& jvm);
  // Counts each time, and warns the first. The counter keeps its name, which must be a literal.
  void Report(std::string_view counter, const std::string& message);

  const JvmProbeOptions options_;
  Uprobes* const uprobes_;
  ImageContext& context_;
  absl::flat_hash_map<uint64_t, Probed> jvms_;        // By image.
  std::vector<std::weak_ptr<ProcessImage>> waiting_;  // Refused at the limit in this period.
  bool saw_jvm_ = false;
};

// An allocation's stack from its innermost Java frame on, or all of it if it has none.
std::span<const Frame> WithoutAllocatorFrames(std::span<const Frame> frames);

}  // namespace everflame
