#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "userspace/base/descriptor.h"
#include "userspace/base/status.h"

namespace everflame {

// Keeps a bounded number of descriptors whose owners can open them again. Any thread may use it.
class DescriptorCache {
 public:
  // Which go first when there are too many.
  enum class Worth : uint8_t { kLow, kHigh };

  // One owner's place in the cache.
  class Slot {
   public:
    Slot(std::shared_ptr<DescriptorCache> cache, Worth worth)
        : cache_(std::move(cache)), worth_(worth) {}
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot() { Take(); }

    // Null if it is empty, or its descriptor had to go.
    SharedDescriptor Get() const;
    bool IsFilled() const;  // This does not count as a use.
    void Set(SharedDescriptor descriptor);
    SharedDescriptor Take();
    DescriptorCache& cache() const { return *cache_; }

   private:
    const std::shared_ptr<DescriptorCache> cache_;
    const Worth worth_;
  };

  explicit DescriptorCache(size_t limit) : limit_(limit) {}

  // Calls `open`, which gives a StatusOr. If the process is out of descriptors, this closes half of
  // those here and calls it once more.
  template <typename Open>
  auto Opening(const Open& open) {
    auto result = open();
    if (!absl::IsResourceExhausted(result.status())) return result;
    GiveWay(result.status());
    return open();
  }

  size_t limit() const { return limit_; }
  uint64_t evictions() const { return evictions_; }
  uint64_t shortages() const { return shortages_; }

 private:
  struct Entry {
    SharedDescriptor descriptor;
    std::pair<Worth, uint64_t> rank;  // The second is the last use.
  };

  void GiveWay(const absl::Status& cause);
  // The caller closes them, after it has unlocked the mutex: closing can hang.
  std::vector<SharedDescriptor> EvictDownTo(size_t count);

  const size_t limit_;
  std::atomic<uint64_t> evictions_ = 0;
  std::atomic<uint64_t> shortages_ = 0;

  std::mutex mutex_;
  absl::flat_hash_map<const Slot*, Entry> entries_;
  uint64_t uses_ = 0;
  size_t lowered_limit_ = 0;
  int64_t lowered_until_ns_ = 0;
  bool has_reported_limit_ = false;
};

}  // namespace everflame
