#pragma once

#include "userspace/history/bounded_sum.h"
#include "userspace/history/store.h"
#include "userspace/profile/timeline.h"

namespace everflame {

template <typename Content>
struct HistoryAnswer {
  Content content;
  UnixRange covered;  // From the first piece's start to the last one's end; zeros without any.
};

constexpr size_t kLargestAnswerBytes = 10 << 20;

// The sum of the windows whose middle is in the range; see Cover() for the exceptions.
absl::StatusOr<HistoryAnswer<Profile>> QueryProfile(HistoryStore& store, UnixRange range,
                                                    const SampleFilter& filter,
                                                    size_t max_bytes = kLargestAnswerBytes);

// The totals of the same windows, each shared among the steps that it overlaps.
absl::StatusOr<HistoryAnswer<Timeline>> QueryTimeline(HistoryStore& store, UnixRange range,
                                                      int64_t step_ns, const SampleFilter& filter);

}  // namespace everflame
