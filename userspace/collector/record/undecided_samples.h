#pragma once

#include <random>

#include "userspace/collector/record/raw_batch.h"
#include "userspace/targets/process_filter.h"

namespace everflame {

// Keeps what was sampled before the filter had decided on its process out of the profile, until it
// has.
class UndecidedSamples {
 public:
  using Resolve = absl::FunctionRef<ProcessFilter::Outcome(uint64_t image,
                                                           const SharedProcessLabels& sampled_as)>;

  // A reason in SessionStats::discarded.
  static constexpr std::string_view kStacksOfUnknownPods = "stacks_of_unknown_pods";

  explicit UndecidedSamples(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Gives everything its process's final labels, asking once for each process. Then `batch` has all
  // that is included, also of earlier batches.
  void SortOut(RawBatch& batch, Resolve resolve);

  uint64_t excluded_stacks() const { return excluded_stacks_ + withheld_stacks_; }
  // Those of the excluded stacks whose time still counts.
  uint64_t withheld_stacks() const { return withheld_stacks_; }
  uint64_t lost_stacks() const { return lost_stacks_; }
  uint64_t lost_totals() const { return lost_totals_; }

 private:
  const size_t max_bytes_;
  RawBatch held_;
  std::mt19937 random_;
  uint64_t excluded_stacks_ = 0;
  uint64_t withheld_stacks_ = 0;
  uint64_t lost_stacks_ = 0;
  uint64_t lost_totals_ = 0;
};

}  // namespace everflame
