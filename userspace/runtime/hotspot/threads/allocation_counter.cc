#include "userspace/runtime/hotspot/threads/allocation_counter.h"

#include <absl/container/flat_hash_set.h>

namespace everflame::hotspot {

AllocationCounter::AllocationCounter(const Vm& vm)
    : vm_(vm),
      list_(vm),
      ended_bytes_address_(
          vm.FindLocalSymbols({"_ZN13ThreadService23_exited_allocated_bytesE"}).front()) {}

bool AllocationCounter::Read() {
  // Read first, so that a thread that ends meanwhile is counted late rather than twice.
  const std::optional<uint64_t> ended_bytes = vm_.memory.Read<uint64_t>(ended_bytes_address_);
  std::vector<ListedThread> living;
  absl::flat_hash_set<uint32_t> tids;
  uint64_t total = 0;
  const bool saw_all = list_.ForEach([&](const ListedThread& thread) {
    living.push_back(thread);
    tids.insert(thread.tid);
    total += thread.allocated_bytes;
    return true;
  });
  if (!saw_all) return false;

  for (const ListedThread& thread : std::exchange(threads_, std::move(living))) {
    if (!tids.contains(thread.tid)) last_seen_bytes_ += thread.allocated_bytes;
  }
  total += ended_bytes.value_or(last_seen_bytes_);
  if (total <= INT64_MAX && vm_.structs.Find("Thread::_allocated_bytes")) total_bytes_ = total;
  return true;
}

}  // namespace everflame::hotspot
