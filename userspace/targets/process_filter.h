#pragma once

#include <absl/container/flat_hash_map.h>

#include <random>

#include "userspace/kernel/programs.h"
#include "userspace/kernel/record_view.h"
#include "userspace/targets/process_image.h"
#include "userspace/targets/process_rules.h"

namespace everflame {

// Judges each process whenever its labels change, tells the kernel, and keeps what was sampled
// before a verdict out of the profile. A process is sampled until it is known to be excluded.
// It also adds the labels of pods, which can come later than the first samples.
class ProcessFilter {
 public:
  using Verdict = ProcessRules::Verdict;

  // Of samples that wait for a label.
  struct Holding {
    size_t max_bytes = 32 << 20;
    // Even if no verdict depends on its main class. That suits a session with one result.
    bool every_starting_jvm = false;
  };

  // Reasons in SessionStats::discarded, for time that a verdict may have cost a wanted process.
  static constexpr std::string_view kJvmsStillStarting = "jvms_still_starting";
  static constexpr std::string_view kProcessesIncludedLate = "processes_included_late";

  // `programs` is needed only if there are rules.
  ProcessFilter(ProcessRules rules, Holding holding, Programs* programs,
                SessionStats::Counts& discarded);

  // Call this with each record. One whose verdict is kExcluded is to be ignored.
  Verdict OnRecord(const RecordView& view, const std::shared_ptr<ProcessImage>& image);
  // Removes what is of excluded processes, and keeps what is of undecided ones for a later period.
  void Filter(RawProfile& profile, bool is_last);
  // Whether an exclusion has ended since the last call. The kernel takes up the process's
  // sleeping threads only at a sweep.
  bool TakeHasReadmitted() { return std::exchange(has_readmitted_, false); }

  void FillIn(SessionStats& stats) const;

 private:
  struct Case {
    bool AwaitsPod(int64_t now_ns) const {
      return labels->pod.may_be_late && now_ns < await_pod_until_ns;
    }
    bool AwaitsMainClass(int64_t now_ns) const;

    std::weak_ptr<ProcessImage> image;
    std::shared_ptr<const ProcessLabels> own_labels;  // The image's.
    std::shared_ptr<const ProcessLabels> labels;      // With its pod's: those that were judged.
    uint64_t pods_generation = 0;
    int64_t await_pod_until_ns = 0;
    int64_t start_ns = 0;
    int64_t opened_ns = 0;
    Verdict verdict = Verdict::kUndecided;
    bool told_excluded = false;
    bool skipped_by_kernel = false;
  };

  Case& Open(const RecordView& view, const std::shared_ptr<ProcessImage>& image);
  void Review(Case& process, int64_t now_ns);
  bool Relabel(Case& process, std::shared_ptr<const ProcessLabels> own_labels) const;
  Verdict Judge(const ProcessLabels& labels, bool is_young, bool awaits_pod) const;
  void TellKernel(const RecordView& view, Case& process);

  const ProcessRules rules_;
  const Holding holding_;
  Programs* const programs_;
  SessionStats::Counts& discarded_;
  absl::flat_hash_map<uint64_t, Case> cases_;  // By image.
  RawProfile held_;
  std::mt19937 random_;
  bool has_readmitted_ = false;
  uint64_t thinned_stacks_ = 0;
  uint64_t excluded_processes_ = 0;
  uint64_t excluded_stacks_ = 0;
};

}  // namespace everflame
