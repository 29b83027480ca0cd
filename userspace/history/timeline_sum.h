#pragma once

#include <map>
#include <tuple>

#include "userspace/base/status.h"
#include "userspace/history/plans.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/view/timeline.h"

namespace everflame {

// Shares out the totals of blocks among the steps of a range. What lies outside is left out.
class TimelineSum {
 public:
  static constexpr size_t kMaxSeries = 16'384;
  static constexpr size_t kMaxPoints = 400'000;

  TimelineSum(std::vector<Profile::ValueType> types, UnixRange range, int64_t step_ns);

  bool IsWithinOneStep(const Block& block) const;

  absl::Status Add(const Block& block, const Profile& totals, SampleFilter filter);
  Timeline Build() &&;

 private:
  Timeline::Points& SeriesFor(const Profile& totals, const Profile::LabelSet& labels);
  // Visits the end of each step that the block overlaps, and what it has of the block.
  void ForEachStep(const Block& block, absl::FunctionRef<void(int64_t, UnixRange)> visit) const;

  const UnixRange range_;
  const int64_t step_ns_;
  Timeline timeline_;
  size_t points_ = 0;
  // Each level times nanoseconds, by its series, the end of its step, and its type.
  std::map<std::tuple<Timeline::Points*, int64_t, size_t>, double> level_sums_;
};

}  // namespace everflame
