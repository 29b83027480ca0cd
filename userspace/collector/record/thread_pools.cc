#include "userspace/collector/record/thread_pools.h"

#include <algorithm>

#include "userspace/profile/pool_name.h"
#include "userspace/profile/schema.h"

namespace everflame {

ThreadPools::Group ThreadPools::GroupOf(const RawSample& sample) {
  const SampleKey& key = sample.key;
  Group group{.key = key,
              .pool = {.name = PoolName(key.ThreadName()),
                       .activity = key.thread ? key.thread->activity : activities::kApp}};
  group.key.thread = nullptr;
  group.key.thread_name = {};
  return group;
}

void ThreadPools::AddToPool(const Group& group, RawSample sample) {
  const auto [pool, is_new] = pools_.try_emplace(group);
  if (is_new) {
    sample.tid = 0;
    sample.key.thread = std::make_shared<const ThreadLabels>(group.pool);
    pool->second = std::move(sample);
  } else {
    pool->second.stacks += sample.stacks;
    pool->second.AddAmountsOf(sample);
  }
}

void ThreadPools::Add(RawSample sample) {
  if (!pools_.empty()) {
    if (const Group group = GroupOf(sample); pools_.contains(group)) {
      return AddToPool(group, std::move(sample));
    }
  }
  singles_.push_back(std::move(sample));
  if (singles_.size() > pool_at_) PoolLargestGroups();
}

void ThreadPools::PoolLargestGroups() {
  absl::flat_hash_map<Group, std::vector<RawSample>> groups;
  size_t left = singles_.size();
  for (RawSample& sample : singles_) groups[GroupOf(sample)].push_back(std::move(sample));
  singles_.clear();
  std::vector<decltype(groups)::value_type*> largest_first;
  largest_first.reserve(groups.size());
  for (auto& entry : groups) largest_first.push_back(&entry);
  std::ranges::sort(largest_first, std::greater(),
                    [](auto* entry) { return entry->second.size(); });

  for (auto* entry : largest_first) {
    auto& [group, members] = *entry;
    if (left <= max_singles_ / 2 || members.size() == 1) {
      std::ranges::move(members, std::back_inserter(singles_));
      continue;
    }
    left -= members.size();
    for (RawSample& member : members) AddToPool(group, std::move(member));
  }
  pool_at_ = std::max(max_singles_, 2 * singles_.size());
}

void ThreadPools::MoveTo(std::vector<RawSample>& samples) {
  samples.reserve(samples.size() + singles_.size() + pools_.size());
  for (RawSample& single : std::exchange(singles_, {})) samples.push_back(std::move(single));
  for (auto& [group, pool] : std::exchange(pools_, {})) samples.push_back(std::move(pool));
  pool_at_ = max_singles_;
}

}  // namespace everflame
