#pragma once

#include <linux/perf_event.h>

#include "userspace/base/descriptor.h"
#include "userspace/base/status.h"

namespace everflame {

// Opens a software event that watches one CPU. NotFound means that the CPU is offline.
absl::StatusOr<Descriptor> OpenSoftwareEvent(perf_event_attr attributes, int cpu);

}  // namespace everflame
