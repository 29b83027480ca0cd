#pragma once

#include <deque>

#include "userspace/base/descriptor.h"
#include "userspace/kernel/shared_pages.h"
#include "userspace/process/mapping.h"

namespace everflame {

struct MappingEvent {
  enum class Kind { kMapped, kExec, kLost, kCpuAdded };

  Kind kind = Kind::kLost;
  pid_t pid = 0;
  int64_t time_ns = 0;
  Mapping mapping;  // For kMapped.
};

// One CPU's reports of execs and new executable mappings. They let us unwind a process that has
// exited before we look at it.
class MappingEventBuffer {
 public:
  static absl::StatusOr<MappingEventBuffer> Open(int cpu);

  int fd() const { return event_.get(); }
  void MoveEventsTo(std::deque<MappingEvent>& events);

  // False once the CPU has been offline, which ends its events for good.
  bool StillRuns();

 private:
  MappingEventBuffer(Descriptor event, SharedPages pages)
      : event_(std::move(event)), pages_(std::move(pages)) {}

  Descriptor event_;
  SharedPages pages_;
  uint64_t enabled_ns_ = 0;
};

}  // namespace everflame
