#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/targets/process_image.h"
#include "userspace/targets/process_rules.h"

namespace everflame {

// Applies the rules to each process whenever its labels change, and tells the kernel. A process is
// sampled until it is known to be excluded. It also adds the labels of pods, which can come later
// than the first samples.
class ProcessFilter {
 public:
  using Decision = ProcessRules::Decision;

  // What a process's samples get as a batch ends. Undecided ones wait for a later batch.
  struct Outcome {
    // Its pod may have opted out without our knowledge.
    bool GivesOnlyTotals() const {
      return labels->pod.annotations != PodLabels::Annotations::kKnown;
    }

    SharedProcessLabels labels;
    Decision decision = Decision::kIncluded;
  };

  // A reason in SessionStats::discarded.
  static constexpr std::string_view kProcessesIncludedLate = "processes_included_late";

  // With `awaits_program_names`, a runtime that is starting is undecided even if no rule depends on
  // the name of its program. That suits a session with one result.
  ProcessFilter(ProcessRules rules, bool awaits_program_names, RuntimeContext& session)
      : rules_(std::move(rules)), awaits_program_names_(awaits_program_names), session_(session) {}

  // Call this with each record. One that is kExcluded is to be ignored.
  Decision OnRecord(const Record& record, const std::shared_ptr<ProcessImage>& image);
  // Whether an exclusion has ended since the last call. The kernel takes up the process's
  // sleeping threads only at a sweep.
  bool TakeHasReadmitted() { return std::exchange(has_readmitted_, false); }

  // As a batch ends, call these in turn. With INT64_MAX as the time, nothing stays undecided.
  void ReviewAll(int64_t now_ns);
  Outcome Resolve(uint64_t image, SharedProcessLabels own_labels, int64_t now_ns) const;
  void ForgetEnded(int64_t now_ns);

  // Those of which the kernel confirms that it skips them.
  uint64_t excluded_processes() const { return excluded_processes_; }

 private:
  struct Candidate {
    bool AwaitsAnnotations(int64_t now_ns) const;
    bool AwaitsPod(int64_t now_ns) const;
    bool AwaitsProgramName(int64_t now_ns) const;

    std::weak_ptr<ProcessImage> image;
    SharedProcessLabels own_labels;  // The image's.
    SharedProcessLabels labels;      // With its pod's: those that the rules saw.
    uint64_t pods_generation = 0;
    int64_t entered_pod_ns = 0;
    int64_t start_ns = 0;
    int64_t opened_ns = 0;
    Decision decision = Decision::kUndecided;
    bool told_excluded = false;
    bool skipped_by_kernel = false;
  };

  Candidate& Open(const Record& record, const std::shared_ptr<ProcessImage>& image);
  void Review(Candidate& process, int64_t now_ns);
  bool Relabel(Candidate& process, SharedProcessLabels own_labels) const;
  Decision Decide(const ProcessLabels& labels, bool is_young, bool awaits_pod) const;
  void TellKernel(const Record& record, Candidate& process);

  const ProcessRules rules_;
  const bool awaits_program_names_;
  RuntimeContext& session_;
  absl::flat_hash_map<uint64_t, Candidate> candidates_;  // By image.
  bool has_readmitted_ = false;
  uint64_t excluded_processes_ = 0;
};

}  // namespace everflame
