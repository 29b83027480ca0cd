#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/collector/record/raw_batch.h"

namespace everflame {

// Bounds the samples of the threads that hardly ran in a batch. Beyond the limit, threads of one
// process that have the same stack, and names that differ only in numbers, become one sample under
// a name such as `worker-*`. The largest such groups go first, and no stack or time is lost.
class ThreadPools {
 public:
  explicit ThreadPools(size_t max_single_samples)
      : max_singles_(max_single_samples), pool_at_(max_single_samples) {}

  void Add(RawSample sample);
  void MoveTo(std::vector<RawSample>& samples);

 private:
  struct Group {
    SampleKey key;  // Without the thread's own name.
    ThreadLabels pool;

    bool operator==(const Group&) const = default;
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const Group& group) {
      return Hash::combine(std::move(hash), group.key, group.pool.name);
    }
  };

  static Group GroupOf(const RawSample& sample);
  void AddToPool(const Group& group, RawSample sample);
  void PoolLargestGroups();

  const size_t max_singles_;
  size_t pool_at_;  // More than the limit while too many threads are unlike all others.
  std::vector<RawSample> singles_;
  absl::flat_hash_map<Group, RawSample> pools_;
};

}  // namespace everflame
