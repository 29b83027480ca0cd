#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "userspace/base/status.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/slice.h"

namespace everflame {

// Answers "the next N seconds" from the continuous profile, by having it cut at both ends.
class LiveProfiles {
 public:
  static constexpr size_t kMaxReaders = 8;

  // Waits for that long. `request_cut` returns the number of the cut that it asked for.
  absl::StatusOr<Profile> Collect(int64_t duration_ns, const Selector& selector,
                                  const std::function<uint64_t()>& request_cut);

  void Add(const Slice& slice);
  // No slice will follow: readers get what there is.
  void Close();

 private:
  struct Reader {
    const Selector* selector = nullptr;
    uint64_t first_cut = 0;
    uint64_t last_cut = UINT64_MAX;
    bool started = false;
    bool finished = false;
    ProfileMerger merger;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Reader> readers_;
  bool closed_ = false;
};

}  // namespace everflame
