#pragma once

#include "userspace/api/profile_source.h"
#include "userspace/api/query_slots.h"
#include "userspace/base/memory_governor.h"

namespace everflame {

class HistoryStore;

// Serves queries from this agent's own history. Few queries run at once, because each needs memory.
class HistorySource final : public ProfileSource {
 public:
  static constexpr int kMaxRunning = 2;

  // When the governor has little room, queries run one at a time and give less detail.
  explicit HistorySource(HistoryStore& store, MemoryGovernor* governor = nullptr)
      : store_(store), governor_(governor) {}

  absl::StatusOr<QueryResult> Merged(const ProfileQuery& query) override;
  absl::StatusOr<TimelineResult> Timeline(const ProfileQuery& query, int64_t step_ns) override;

 private:
  template <typename Query>
  auto WithReservation(const Query& query) -> decltype(query(0));

  HistoryStore& store_;
  MemoryGovernor* const governor_;
  QuerySlots slots_{kMaxRunning};
};

}  // namespace everflame
