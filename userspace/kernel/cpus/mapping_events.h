#pragma once

#include <linux/perf_event.h>

#include <deque>
#include <optional>

#include "userspace/kernel/shared_pages.h"
#include "userspace/process/mapping.h"

namespace everflame {

struct MappingEvent {
  enum class Kind {
    kMapped,
    kExec,
    kLost,
    kCpuAdded,      // Until now, what was mapped there went unreported.
    kCpuUnwatched,  // From now on, what is mapped on some CPU goes unreported.
  };

  Kind kind = Kind::kLost;
  pid_t pid = 0;
  int64_t time_ns = 0;
  Mapping mapping;  // For kMapped.
};

// One CPU's reports of execs and new executable mappings. They let us unwind a process that has
// exited before we look at it.
class MappingEventBuffer {
 public:
  // For the perf event that will have a buffer of `bytes`, a power of two.
  static void AskForEvents(size_t bytes, perf_event_attr& attributes);
  // Nothing if the limits on locked memory do not allow it.
  static std::optional<MappingEventBuffer> Map(int event_fd, size_t bytes);

  void MoveEventsTo(std::deque<MappingEvent>& events);
  size_t nonresident_bytes() const { return is_resident_ ? 0 : PageBytes() + bytes_; }

 private:
  MappingEventBuffer(SharedPages pages, size_t bytes, bool is_resident)
      : pages_(std::move(pages)), bytes_(bytes), is_resident_(is_resident) {}

  SharedPages pages_;
  size_t bytes_;
  bool is_resident_;
};

}  // namespace everflame
