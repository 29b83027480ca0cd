#pragma once

#include <condition_variable>
#include <mutex>

#include "userspace/api/profile_source.h"
#include "userspace/base/memory_governor.h"

namespace everflame {

class HistoryStore;

// Serves queries from this agent's own history. Few queries run at once, because each needs memory.
class HistorySource final : public ProfileSource {
 public:
  static constexpr int kMaxRunning = 2;
  static constexpr int kMaxAdmitted = 10;  // Running or waiting.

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
  std::mutex mutex_;
  std::condition_variable slot_freed_;
  int admitted_ = 0;
  int running_ = 0;
};

}  // namespace everflame
