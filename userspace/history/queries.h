#pragma once

#include "userspace/history/bounded_sum.h"
#include "userspace/history/store.h"
#include "userspace/profile/time/stalls.h"
#include "userspace/profile/view/timeline.h"

namespace everflame {

template <typename Content>
struct HistoryResult {
  Content content;
  UnixRange covered;  // From the first moment that it counts to the last; zeros without any.
  UnixRange sampled;  // The same for the whole blocks, of which it may count a share.
};

constexpr size_t kLargestResultBytes = 10 << 20;

// The sum of the windows in the range. A window or roll-up that the range cuts counts in
// proportion.
absl::StatusOr<HistoryResult<Profile>> QueryProfile(HistoryStore& store, UnixRange range,
                                                    const SampleFilter& filter,
                                                    size_t max_bytes = kLargestResultBytes);

// Each step has its share of the totals of the blocks that overlap it. `stalls`, if given, gets
// those of the range.
absl::StatusOr<HistoryResult<Timeline>> QueryTimeline(HistoryStore& store, UnixRange range,
                                                      int64_t step_ns, const SampleFilter& filter,
                                                      std::vector<Stall>* stalls = nullptr);

}  // namespace everflame
