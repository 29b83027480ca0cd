#pragma once

#include <random>

#include "userspace/collector/record/raw_batch.h"

namespace everflame {

// Something that a thread was seen to do.
struct Doing {
  std::shared_ptr<const RawSample> who;  // It has a key, a process and a thread, but no amounts.
  TimePart part = TimePart::kCpu;
  int64_t start_ns = 0;
  int64_t end_ns = 0;  // The same for a tick.
  double weight_ns = 0;

  // Of a blocked wait.
  int64_t woken_ns = 0;
  uint64_t lock_id = 0;  // 0 if it is for no lock, or for an unknown one.
};

// The last things that a thread, or the holders of a lock, did. Older ones grow coarser.
class RecentPast {
 public:
  static constexpr size_t kMaxDoings = 32;

  void Add(Doing doing, std::minstd_rand& random);
  // Appends the parts of them that lie in that time.
  void Collect(int64_t from_ns, int64_t to_ns, std::vector<Doing>& out) const;
  // Null if that wait got no stack.
  const Doing* FindWait(int64_t woken_ns) const;
  void ForgetBefore(int64_t time_ns);

  bool empty() const { return doings_.empty(); }

 private:
  std::vector<Doing> doings_;  // Oldest first.
};

}  // namespace everflame
