#include "userspace/collector/record/thread_pools.h"

#include <algorithm>

#include "userspace/profile/pool_name.h"

namespace everflame {

ThreadPools::Key ThreadPools::KeyOf(const RawSample& sample) {
  const SampleKey& situation = sample.situation;
  Key key{.situation = situation,
          .pool = {.name = PoolName(situation.ThreadName()),
                   .activity = situation.thread ? situation.thread->activity : "app"}};
  key.situation.thread = nullptr;
  key.situation.thread_name = {};
  return key;
}

void ThreadPools::AddToPool(const Key& key, RawSample sample) {
  const auto [pool, is_new] = pools_.try_emplace(key);
  if (is_new) {
    sample.tid = 0;
    sample.situation.thread = std::make_shared<const ThreadLabels>(key.pool);
    pool->second = std::move(sample);
  } else {
    pool->second.stacks += sample.stacks;
    pool->second.AddAmountsOf(sample);
  }
}

void ThreadPools::Add(RawSample sample) {
  if (!pools_.empty()) {
    if (const Key key = KeyOf(sample); pools_.contains(key)) {
      return AddToPool(key, std::move(sample));
    }
  }
  singles_.push_back(std::move(sample));
  if (singles_.size() > pool_at_) PoolLargestGroups();
}

void ThreadPools::PoolLargestGroups() {
  absl::flat_hash_map<Key, std::vector<RawSample>> groups;
  size_t left = singles_.size();
  for (RawSample& sample : singles_) groups[KeyOf(sample)].push_back(std::move(sample));
  singles_.clear();
  std::vector<decltype(groups)::value_type*> largest_first;
  largest_first.reserve(groups.size());
  for (auto& group : groups) largest_first.push_back(&group);
  std::ranges::sort(largest_first, std::greater(),
                    [](auto* group) { return group->second.size(); });

  for (auto* group : largest_first) {
    auto& [key, members] = *group;
    if (left <= max_singles_ / 2 || members.size() == 1) {
      std::ranges::move(members, std::back_inserter(singles_));
      continue;
    }
    left -= members.size();
    for (RawSample& member : members) AddToPool(key, std::move(member));
  }
  pool_at_ = std::max(max_singles_, 2 * singles_.size());
}

void ThreadPools::MoveTo(std::vector<RawSample>& samples) {
  samples.reserve(samples.size() + singles_.size() + pools_.size());
  for (RawSample& single : std::exchange(singles_, {})) samples.push_back(std::move(single));
  for (auto& [key, pool] : std::exchange(pools_, {})) samples.push_back(std::move(pool));
  pool_at_ = max_singles_;
}

}  // namespace everflame
