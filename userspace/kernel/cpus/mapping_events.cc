#include "userspace/kernel/cpus/mapping_events.h"

#include <sys/sysmacros.h>

#include <vector>

#include "userspace/base/byte_reader.h"
#include "userspace/base/clock.h"

namespace everflame {
namespace {

struct MmapBody {
  uint32_t pid, tid;
  uint64_t address, length, file_offset;
  uint32_t major_number, minor_number;
  uint64_t inode, inode_generation;
  uint32_t protection, flags;
};

std::optional<MappingEvent> ParseEvent(Bytes bytes) {
  ByteReader reader(bytes);
  const auto header = reader.Read<perf_event_header>();
  MappingEvent event;
  if (header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    event.kind = MappingEvent::Kind::kExec;
    event.pid = reader.Read<pid_t>();
  } else if (header.type == PERF_RECORD_MMAP2) {
    const auto body = reader.Read<MmapBody>();
    event.kind = MappingEvent::Kind::kMapped;
    event.pid = static_cast<pid_t>(body.pid);
    event.mapping = {.start = body.address,
                     .end = body.address + body.length,
                     .file_offset = body.file_offset,
                     .device = makedev(body.major_number, body.minor_number),
                     .inode = body.inode,
                     .path = std::string(WithoutDeletedMark(reader.ReadString()))};
  } else if (header.type != PERF_RECORD_LOST) {
    return std::nullopt;
  }
  // Tasks outside our PID namespace have pid 0.
  if (event.kind != MappingEvent::Kind::kLost && event.pid == 0) return std::nullopt;
  reader.Seek(bytes.size() - sizeof(event.time_ns));
  event.time_ns = reader.Read<int64_t>();
  return reader.ok() ? std::optional(std::move(event)) : std::nullopt;
}

}  // namespace

void MappingEventBuffer::AskForEvents(size_t bytes, perf_event_attr& attributes) {
  attributes.sample_type = PERF_SAMPLE_TIME;
  attributes.sample_id_all = attributes.mmap = attributes.mmap2 = 1;
  attributes.comm = attributes.comm_exec = 1;
  attributes.use_clockid = attributes.watermark = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.wakeup_watermark = bytes / 4;
}

std::optional<MappingEventBuffer> MappingEventBuffer::Map(int event_fd, size_t bytes) {
  SharedPages pages = MapSharedPages(event_fd, 0, PageBytes() + bytes, PROT_READ | PROT_WRITE);
  if (!pages) return std::nullopt;
  // Recent kernels map them in a way that never counts as resident, and then refuse this.
  const bool is_resident = madvise(pages.get(), PageBytes() + bytes, MADV_POPULATE_READ) == 0;
  return MappingEventBuffer(std::move(pages), bytes, is_resident);
}

void MappingEventBuffer::MoveEventsTo(std::deque<MappingEvent>& events) {
  auto* control = reinterpret_cast<perf_event_mmap_page*>(pages_.get());
  const uint8_t* data = pages_.get() + PageBytes();
  const uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
  std::vector<uint8_t> joined;
  for (uint64_t tail = control->data_tail; tail < head;) {
    const size_t offset = tail % bytes_;
    const size_t size = reinterpret_cast<const perf_event_header*>(data + offset)->size;
    if (size == 0) break;
    const size_t before_wrap = std::min(size, bytes_ - offset);
    joined.assign(data + offset, data + offset + before_wrap);
    joined.insert(joined.end(), data, data + (size - before_wrap));
    if (auto event = ParseEvent(joined)) events.push_back(*std::move(event));
    tail += size;
  }
  // The kernel tells of a loss only with this CPU's next event, which may be long in coming.
  constexpr size_t kUsualEventBytes = 512;
  if (head - control->data_tail + kUsualEventBytes > bytes_) {
    events.push_back({.kind = MappingEvent::Kind::kLost, .time_ns = MonotonicNs()});
  }
  __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
}

}  // namespace everflame
