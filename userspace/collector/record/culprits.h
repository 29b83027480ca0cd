#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/collector/record/recent_past.h"
#include "userspace/collector/record/thread_ledger.h"

namespace everflame {

// Pairs each wait with the thread that ended it, and works out who was really waited for and what
// that thread did meanwhile. These become the samples of `wakeup` and `culprit`.
class Culprits {
 public:
  using Who = std::shared_ptr<const RawSample>;

  struct Waker {
    Who who;
    uint64_t thread_key = 0;
    wake woke{};
  };
  struct EndedWait {
    Who who;
    uint64_t thread_key = 0;
    Wait wait;
    WaitWeights weights;
    int64_t woken_ns = 0;
    bool is_on_futex = false;
    uint64_t lock_id = 0;  // As in SampleAnnotations.
  };

  explicit Culprits(bool keeps_all_moments) : keeps_all_moments_(keeps_all_moments) {}

  void AddTick(uint64_t thread_key, Who who, int64_t time_ns, int64_t weight_ns);
  void AddWaker(Waker waker) { wakers_[waker.woke.thread_key] = std::move(waker); }
  // Nothing if its record was lost.
  std::optional<Waker> TakeWaker(uint64_t woken_key, uint64_t woken_ns);
  // Call this for each wait, and then Blame() if it has a waker.
  void AddWait(const EndedWait& wait);
  void Blame(const EndedWait& wait, const Waker& waker, std::vector<RawSample>& samples);

  void ForgetBefore(int64_t time_ns);

 private:
  struct Holders {
    RecentPast past;
    int64_t released_ns = 0;
  };

  // Also gives the time since which the waker may have held what was waited for.
  std::vector<Doing> FindDoings(const EndedWait& wait, const Waker& waker, int64_t& held_ns);
  void KeepAtMost(size_t count, std::vector<Doing>& doings);

  const bool keeps_all_moments_;
  absl::flat_hash_map<uint64_t, Waker> wakers_;        // By the thread that has yet to run.
  absl::flat_hash_map<uint64_t, RecentPast> threads_;  // By key.
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, Holders> locks_;  // By image and id.
  std::minstd_rand random_;
};

}  // namespace everflame
