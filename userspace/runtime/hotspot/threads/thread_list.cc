#include "userspace/runtime/hotspot/threads/thread_list.h"

#include <algorithm>
#include <array>

namespace everflame::hotspot {

ThreadList::ThreadList(const Vm& vm)
    : vm_(vm),
      os_thread_(vm.structs.Find({"JavaThread::_osthread", "Thread::_osthread"})),
      tid_(vm.structs.Find("OSThread::_thread_id")),
      allocated_bytes_(vm.structs.Find("Thread::_allocated_bytes")),
      buffer_(vm.structs.Find("Thread::_tlab")),
      buffer_start_(vm.structs.Find("ThreadLocalAllocBuffer::_start")),
      buffer_top_(vm.structs.Find("ThreadLocalAllocBuffer::_top")) {}

std::optional<ListedThread> ThreadList::Read(uint64_t address) const {
  std::array<uint8_t, 1024> copy{};
  const Bytes object = Bytes(copy).first(vm_.memory.ReadSome(address, copy));
  const auto tid = vm_.memory.Read<uint32_t>(os_thread_.In(object) + tid_.offset);
  if (!tid || buffer_.offset > object.size()) return std::nullopt;
  // The count leaves out the allocation buffer that the thread is still filling.
  const uint64_t start = buffer_start_.In(object.subspan(buffer_.offset));
  const uint64_t top = buffer_top_.In(object.subspan(buffer_.offset));
  const uint64_t in_buffer = start != 0 && top > start && top - start < INT32_MAX ? top - start : 0;
  return ListedThread{.address = address,
                      .vtable = ByteReader(object).Read<uint64_t>(),
                      .tid = *tid,
                      .allocated_bytes = allocated_bytes_.In(object) + in_buffer};
}

bool ThreadList::ForEach(const std::function<bool(const ListedThread&)>& visit) const {
  const auto visit_at = [&](uint64_t address) {
    const std::optional<ListedThread> thread = Read(address);
    return thread && visit(*thread);
  };
  const auto read = [&](std::string_view member, uint64_t object = 0) {
    return vm_.structs.Find(member).Read(vm_.memory, object);
  };
  if (std::optional<uint64_t> next = read("Threads::_thread_list")) {  // Up to JDK 12.
    for (size_t count = 0; count < kMaxThreads && next && *next != 0; ++count) {
      if (!visit_at(*next)) return false;
      next = read("JavaThread::_next", *next);
    }
    return next == 0;
  }
  const uint64_t list = read("ThreadsSMRSupport::_java_thread_list").value_or(0);
  const std::optional<uint64_t> length = read("ThreadsList::_length", list);
  if (!length || *length > kMaxThreads) return false;
  std::vector<uint64_t> threads(*length);
  return vm_.memory.ReadAll(read("ThreadsList::_threads", list).value_or(0),
                            {reinterpret_cast<uint8_t*>(threads.data()), *length * 8}) &&
         std::all_of(threads.rbegin(), threads.rend(), visit_at);
}

}  // namespace everflame::hotspot
