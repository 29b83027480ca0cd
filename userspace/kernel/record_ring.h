#pragma once

#include <functional>

#include "userspace/base/status.h"
#include "userspace/kernel/record.h"
#include "userspace/kernel/shared_pages.h"

namespace everflame {

// Reads the BPF ring in place. libbpf's reader maps the whole ring twice, which doubles its share
// of our resident memory; one record's worth of overlap is enough.
class RecordRing {
 public:
  static absl::StatusOr<RecordRing> Map(int map_fd, size_t ring_bytes);

  // Visits the records that are there now. Later ones wait, so that a busy ring cannot hold us.
  // Returns false if it had to stop at a record that is still being written.
  bool Drain(const std::function<void(const Record&)>& visit);
  double FillRatio() const;

 private:
  RecordRing(SharedPages consumer, SharedPages producer, size_t ring_bytes)
      : consumer_(std::move(consumer)), producer_(std::move(producer)), ring_bytes_(ring_bytes) {}

  uint64_t* consumed() const { return reinterpret_cast<uint64_t*>(consumer_.get()); }
  uint64_t Produced() const;

  SharedPages consumer_;  // Our position.
  SharedPages producer_;  // A page with the kernel's position, then the data.
  size_t ring_bytes_;
};

}  // namespace everflame
