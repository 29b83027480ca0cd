#include "userspace/agent/history_source.h"

#include "userspace/history/queries.h"

namespace everflame {
namespace {

// For the block that is being read, downsampling, and rendering.
constexpr size_t kPeakBytesPerResultByte = 4;
constexpr size_t kSmallestResultBytes = 1 << 20;

absl::StatusOr<UnixRange> HistoryRangeOf(const ProfileQuery& query) {
  if (query.from_unix_ns < 0 || query.to_unix_ns <= query.from_unix_ns) {
    return InvalidInput("the range must begin after 1970, and before it ends");
  }
  return UnixRange{query.from_unix_ns, query.to_unix_ns};
}

}  // namespace

template <typename Query>
auto HistorySource::WithReservation(const Query& query) -> decltype(query(0)) {
  return slots_.Run([&]() -> decltype(query(0)) {
    if (governor_ == nullptr) return query(kLargestResultBytes);
    const auto reservation = governor_->Reserve(kPeakBytesPerResultByte * kLargestResultBytes);
    RETURN_IF_ERROR(governor_->Admit("queries", kPeakBytesPerResultByte * kSmallestResultBytes));
    // What lies beyond that step is for a large block, and for a window that closes meanwhile.
    return query(std::clamp(governor_->RoomBefore(Pressure::kRequests) / kPeakBytesPerResultByte,
                            kSmallestResultBytes, kLargestResultBytes));
  });
}

absl::StatusOr<QueryResult> HistorySource::Merged(const ProfileQuery& query) {
  ASSIGN_OR_RETURN(const UnixRange range, HistoryRangeOf(query));
  const auto run = [&](size_t max_bytes) {
    return QueryProfile(store_, range, {query.selector, query.labels}, max_bytes);
  };
  ASSIGN_OR_RETURN(HistoryResult<Profile> result, WithReservation(run));
  return QueryResult{
      .profile = std::move(result.content), .covered = result.covered, .sampled = result.sampled};
}

absl::StatusOr<TimelineResult> HistorySource::Timeline(const ProfileQuery& query, int64_t step_ns) {
  ASSIGN_OR_RETURN(const UnixRange range, HistoryRangeOf(query));
  if (step_ns <= 0 || (range.to_ns - range.from_ns - 1) / step_ns >= kMaxSteps) {
    return InvalidInput("the range has more than {} steps; take a longer step", kMaxSteps);
  }
  if (step_ns > INT64_MAX - range.to_ns) return InvalidInput("the step is too long");
  std::vector<Stall> stalls;
  const auto run = [&](size_t /*max_bytes*/) {
    return QueryTimeline(store_, range, step_ns, {query.selector, query.labels},
                         query.wants_stalls ? &stalls : nullptr);
  };
  ASSIGN_OR_RETURN(auto result, WithReservation(run));
  query.ScaleSteps(result.content, step_ns);
  return TimelineResult{
      .timeline = std::move(result.content), .covered = result.covered, .stalls = MarksOf(stalls)};
}

}  // namespace everflame
