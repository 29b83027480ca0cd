#include "userspace/base/descriptor_cache.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/base/lru.h"

namespace everflame {
namespace {

// The rest of the program needs descriptors too, so those that were given up stay free for a while.
constexpr int64_t kLoweredLimitNs = 60 * kSecond;
constexpr size_t kLowestDescriptorLimit = 4;

}  // namespace

SharedDescriptor DescriptorCache::Slot::Get() const {
  const std::lock_guard lock(cache_->mutex_);
  const auto found = cache_->entries_.find(this);
  if (found == cache_->entries_.end()) return nullptr;
  found->second.rank.second = ++cache_->uses_;
  return found->second.descriptor;
}

bool DescriptorCache::Slot::IsFilled() const {
  const std::lock_guard lock(cache_->mutex_);
  return cache_->entries_.contains(this);
}

void DescriptorCache::Slot::Set(SharedDescriptor descriptor) {
  DescriptorCache& cache = *cache_;
  std::vector<SharedDescriptor> evicted;
  const std::lock_guard lock(cache.mutex_);
  const size_t limit =
      MonotonicNs() < cache.lowered_until_ns_ ? cache.lowered_limit_ : cache.limit_;
  if (cache.entries_.size() >= limit && !cache.entries_.contains(this)) {
    evicted = cache.EvictDownTo(limit - 1 - limit / 8);
    if (!std::exchange(cache.has_reported_limit_, true)) {
      spdlog::info(
          "the targets have more files than the {} that can stay open, so some are opened again "
          "and again; a higher 'ulimit -n' saves that time",
          limit);
    }
  }
  Entry& entry = cache.entries_[this];
  evicted.push_back(std::exchange(entry.descriptor, std::move(descriptor)));
  entry.rank = {worth_, ++cache.uses_};
}

SharedDescriptor DescriptorCache::Slot::Take() {
  const std::lock_guard lock(cache_->mutex_);
  auto node = cache_->entries_.extract(this);
  return node ? std::move(node.mapped().descriptor) : nullptr;
}

std::vector<SharedDescriptor> DescriptorCache::EvictDownTo(size_t count) {
  std::vector<SharedDescriptor> evicted;
  for (auto* item :
       LeastRecentlyUsed(entries_, [](const auto& each) { return each.second.rank; })) {
    if (entries_.size() <= count) break;
    evicted.push_back(std::move(entries_.extract(item->first).mapped().descriptor));
  }
  evictions_ += evicted.size();
  return evicted;
}

void DescriptorCache::GiveWay(const absl::Status& cause) {
  ++shortages_;
  std::vector<SharedDescriptor> evicted;
  const std::lock_guard lock(mutex_);
  evicted = EvictDownTo(entries_.size() / 2);
  lowered_limit_ = std::min(limit_, std::max(entries_.size(), kLowestDescriptorLimit));
  const int64_t now_ns = MonotonicNs();
  if (now_ns < lowered_until_ns_) return;
  lowered_until_ns_ = now_ns + kLoweredLimitNs;
  spdlog::warn(
      "out of descriptors, so frames may lack names until some are free; raise 'ulimit -n' ({})",
      Message(cause));
}

}  // namespace everflame
