#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "userspace/base/memory_governor.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/profile_batch.h"

namespace everflame {

// Serves "the next N seconds" from the continuous profile, by having it cut at both ends.
class LiveProfiles {
 public:
  static constexpr size_t kMaxReaders = 8;

  // A profile that outgrows `max_bytes` or the governor's room ends early, and says so in a
  // comment.
  explicit LiveProfiles(size_t max_bytes = 16 << 20, MemoryGovernor* governor = nullptr)
      : max_bytes_(max_bytes), governor_(governor) {}

  // Waits for that long, unless `client_gone` comes true. `request_cut` returns the number of the
  // cut that it asked for.
  absl::StatusOr<Profile> Collect(
      int64_t duration_ns, const Selector& selector, const std::function<uint64_t()>& request_cut,
      const std::function<bool()>& client_gone = [] { return false; });

  void Add(const ProfileBatch& batch);
  // No batch will follow: readers get what there is.
  void Close();

 private:
  struct Reader {
    const Selector* selector = nullptr;
    uint64_t first_cut = 0;
    uint64_t last_cut = UINT64_MAX;
    bool started = false;
    bool finished = false;
    std::string why_early;
    ProfileMerger merger;
  };

  std::string WhyEndEarly(const Profile& sum);

  const size_t max_bytes_;
  MemoryGovernor* const governor_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Reader> readers_;
  bool closed_ = false;
};

}  // namespace everflame
