#pragma once

#include <absl/cleanup/cleanup.h>

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "userspace/base/clock.h"
#include "userspace/base/status.h"

namespace everflame {

// Lets a few queries run at once, because each needs memory. The others wait, for a page of Grafana
// sends one for each panel. The server's limit on requests bounds their number.
class QuerySlots {
 public:
  // By default a query gives up before its client does, which in Grafana is after 30 s.
  explicit QuerySlots(int count, int64_t longest_wait_ns = 20 * kSecond)
      : free_(count), longest_wait_ns_(longest_wait_ns) {}

  template <typename Query>
  auto Run(const Query& query) -> decltype(query()) {
    std::unique_lock lock(mutex_);
    if (!freed_.wait_for(lock, std::chrono::nanoseconds(longest_wait_ns_),
                         [this] { return free_ > 0; })) {
      return absl::ResourceExhaustedError(
          "earlier queries are taking too long; try again shortly, or choose a shorter range");
    }
    --free_;
    lock.unlock();
    const absl::Cleanup free_slot = [&] {
      lock.lock();
      ++free_;
      freed_.notify_one();
    };
    return query();
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  int free_;
  const int64_t longest_wait_ns_;
};

}  // namespace everflame
