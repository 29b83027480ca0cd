#include "userspace/runtime/hotspot/allocation_counter.h"

namespace everflame::hotspot {

AllocationCounter::AllocationCounter(const Vm& vm)
    : vm_(vm),
      list_(vm),
      ended_bytes_address_(
          vm.FindLocalSymbols({"_ZN13ThreadService23_exited_allocated_bytesE"}).front()) {}

std::optional<int64_t> AllocationCounter::ReadTotal() {
  if (!vm_.structs.Find("Thread::_allocated_bytes")) return std::nullopt;
  // Read first, so that a thread that ends meanwhile is counted late rather than twice.
  const std::optional<uint64_t> ended_bytes = vm_.memory.Read<uint64_t>(ended_bytes_address_);
  absl::flat_hash_map<uint32_t, uint64_t> living;
  uint64_t total = 0;
  const bool saw_all = list_.ForEach([&](const ListedThread& thread) {
    total += living[thread.tid] = thread.allocated_bytes;
    return true;
  });
  if (!saw_all) return std::nullopt;
  for (const auto& [tid, bytes] : bytes_by_tid_) {
    if (!living.contains(tid)) last_seen_bytes_ += bytes;
  }
  bytes_by_tid_ = std::move(living);
  total += ended_bytes.value_or(last_seen_bytes_);
  return total <= INT64_MAX ? std::optional<int64_t>(total) : std::nullopt;
}

}  // namespace everflame::hotspot
