#include "userspace/runtime/hotspot/locks/monitor_owners.h"

#include <algorithm>
#include <array>
#include <utility>

namespace everflame::hotspot {

MonitorOwners::MonitorOwners(const Vm& vm)
    : vm_(vm),
      list_(vm),
      owner_(vm.structs.Find("ObjectMonitor::_owner")),
      stack_locker_(vm.structs.Find("ObjectMonitor::_stack_locker")),
      stack_top_(vm.structs.Find({"JavaThread::_stack_base", "Thread::_stack_base"})),
      stack_bytes_(vm.structs.Find({"JavaThread::_stack_size", "Thread::_stack_size"})),
      id_(vm.structs.Find({"JavaThread::_monitor_owner_id", "JavaThread::_lock_id"})),
      lock_stack_(vm.structs.Find("JavaThread::_lock_stack")),
      lock_stack_top_(vm.structs.Find("LockStack::_top")),
      lock_stack_base_(vm.structs.Find("LockStack::_base[0]")) {}

bool MonitorOwners::Thread::Left(const Trace& trace) const {
  if (trace.id != 0) return id == trace.id;
  if (trace.object != 0) return std::ranges::count(locked_objects, trace.object) != 0;
  return trace.address == address ||
         (trace.address < stack_top && stack_top - trace.address <= stack_bytes);
}

MonitorOwners::Trace MonitorOwners::ReadTrace(uint64_t monitor, uint64_t object) const {
  // It was a waiter that made the monitor, and the owner has not noticed yet.
  constexpr uint64_t kAnonymous = 1;
  constexpr uint64_t kBeingDeflated = 2;
  const auto read = [&](const Field& field) {
    return field ? vm_.memory.Read<uint64_t>(monitor + field.offset).value_or(0) : 0;
  };
  const uint64_t owner = read(owner_);
  if (owner > kBeingDeflated) return id_ ? Trace{.id = owner} : Trace{.address = owner};
  if (owner != kAnonymous) return {};
  const uint64_t in_stack = read(stack_locker_);
  return in_stack != 0 ? Trace{.address = in_stack} : Trace{.object = object};
}

MonitorOwners::Thread MonitorOwners::ReadThread(uint64_t address) const {
  constexpr size_t kMaxLockedObjects = 16;
  std::array<uint8_t, 3072> copy{};
  const Bytes bytes = Bytes(copy).first(vm_.memory.ReadSome(address, copy));
  Thread thread{address, stack_top_.In(bytes), stack_bytes_.In(bytes), id_.In(bytes)};
  if (!lock_stack_ || lock_stack_.offset > bytes.size()) return thread;
  // The top is an offset in the thread.
  const uint64_t top =
      std::min(lock_stack_top_.In(bytes.subspan(lock_stack_.offset)), bytes.size());
  for (uint64_t at = lock_stack_.offset + lock_stack_base_.offset;
       at < top && thread.locked_objects.size() < kMaxLockedObjects; at += sizeof(uint64_t)) {
    thread.locked_objects.push_back(ByteReader(bytes.subspan(at)).Read<uint64_t>());
  }
  return thread;
}

uint32_t MonitorOwners::FindAmongKnown(const Trace& trace) {
  const auto found =
      std::ranges::find_if(threads_, [&](const Thread& thread) { return thread.Left(trace); });
  if (found == threads_.end()) return 0;
  std::iter_swap(found, threads_.begin());  // The next waiter is likely to have the same owner.
  Thread& owner = threads_.front();
  owner = ReadThread(owner.address);
  return owner.Left(trace) ? list_.Read(owner.address).value_or(ListedThread()).tid : 0;
}

uint32_t MonitorOwners::Find(uint64_t monitor, uint64_t object, uint64_t drain) {
  const Trace trace = ReadTrace(monitor, object);
  if (trace.address == 0 && trace.id == 0 && trace.object == 0) return 0;
  const uint32_t tid = FindAmongKnown(trace);
  if (tid != 0 || std::exchange(searched_in_drain_, drain) == drain) return tid;
  threads_.clear();
  list_.ForEach([&](const ListedThread& thread) {
    threads_.push_back(ReadThread(thread.address));
    return true;
  });
  return FindAmongKnown(trace);
}

}  // namespace everflame::hotspot
