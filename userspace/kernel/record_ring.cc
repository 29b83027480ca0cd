#include "userspace/kernel/record_ring.h"

#include <linux/bpf.h>

namespace everflame {

absl::StatusOr<RecordRing> RecordRing::Map(int map_fd, size_t ring_bytes) {
  constexpr size_t kOverlapBytes = size_t{MAX_RECORD_BYTES} + BPF_RINGBUF_HDR_SZ;
  SharedPages consumer = MapSharedPages(map_fd, 0, PageBytes(), PROT_READ | PROT_WRITE);
  SharedPages producer =
      MapSharedPages(map_fd, PageBytes(), PageBytes() + ring_bytes + kOverlapBytes, PROT_READ);
  if (!consumer || !producer) return ErrnoFailure("cannot map the sample ring");
  return RecordRing(std::move(consumer), std::move(producer), ring_bytes);
}

uint64_t RecordRing::Produced() const {
  return __atomic_load_n(reinterpret_cast<uint64_t*>(producer_.get()), __ATOMIC_ACQUIRE);
}

double RecordRing::FillRatio() const {
  return static_cast<double>(Produced() - *consumed()) / static_cast<double>(ring_bytes_);
}

bool RecordRing::Drain(const std::function<void(const Record&)>& visit) {
  const uint64_t end = Produced();
  for (uint64_t position = *consumed(); position < end;) {
    const uint8_t* slot = producer_.get() + PageBytes() + (position & (ring_bytes_ - 1));
    const uint32_t word =
        __atomic_load_n(reinterpret_cast<const uint32_t*>(slot), __ATOMIC_ACQUIRE);
    if ((word & BPF_RINGBUF_BUSY_BIT) != 0) return false;
    const uint32_t length = word & ~uint32_t{BPF_RINGBUF_DISCARD_BIT};
    if ((word & BPF_RINGBUF_DISCARD_BIT) == 0) {
      const Bytes bytes(slot + BPF_RINGBUF_HDR_SZ, std::min<size_t>(length, MAX_RECORD_BYTES));
      if (const std::optional<Record> record = Record::Decode(bytes)) visit(*record);
    }
    position += (BPF_RINGBUF_HDR_SZ + length + 7) & ~7U;
    __atomic_store_n(consumed(), position, __ATOMIC_RELEASE);
  }
  return true;
}

}  // namespace everflame
