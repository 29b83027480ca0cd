#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/collector/process_image.h"
#include "userspace/collector/process_rules.h"
#include "userspace/kernel/programs.h"
#include "userspace/kernel/record_view.h"

namespace everflame {

// Judges each process whenever its labels change, tells the kernel, and keeps what was sampled
// before a verdict out of the profile. A process is sampled until it is known to be excluded.
// It also adds the labels of pods, which can come later than the first samples.
class ProcessGate {
 public:
  using Verdict = ProcessRules::Verdict;

  // `programs` is needed only if there are rules.
  ProcessGate(ProcessRules rules, Programs* programs, Health::Counts& discarded);

  // Call this with each record. One whose verdict is kExcluded is to be ignored.
  Verdict OnRecord(const RecordView& view, const std::shared_ptr<ProcessImage>& image);
  // Removes what is of excluded processes, and keeps what is of undecided ones for a later period.
  void Filter(RawProfile& profile, bool is_last);

  void FillIn(Health& health) const;

 private:
  struct Case {
    bool AwaitsPod(int64_t now_ns) const {
      return labels->pod.may_be_late && now_ns < await_pod_until_ns;
    }

    std::weak_ptr<ProcessImage> image;
    std::shared_ptr<const ProcessLabels> own_labels;  // The image's.
    std::shared_ptr<const ProcessLabels> labels;      // With its pod's: those that were judged.
    uint64_t pods_generation = 0;
    int64_t await_pod_until_ns = 0;
    int64_t start_ns = 0;
    Verdict verdict = Verdict::kUndecided;
    bool skipped_by_kernel = false;
  };

  Case& Open(const RecordView& view, const std::shared_ptr<ProcessImage>& image);
  void Review(Case& process, int64_t now_ns) const;
  bool Relabel(Case& process, std::shared_ptr<const ProcessLabels> own_labels) const;
  Verdict Judge(const ProcessLabels& labels, bool is_young, bool awaits_pod) const;
  void TellKernel(const RecordView& view, Case& process);

  const ProcessRules rules_;
  Programs* const programs_;
  Health::Counts& discarded_;
  absl::flat_hash_map<uint64_t, Case> cases_;  // By image.
  std::vector<RawSample> held_samples_;
  std::vector<JvmUsage> held_usage_;
  uint64_t excluded_processes_ = 0;
  uint64_t excluded_stacks_ = 0;
};

}  // namespace everflame
