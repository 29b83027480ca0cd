#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <string_view>
#include <vector>

#include "userspace/base/descriptor.h"
#include "userspace/base/status.h"

namespace everflame {

// Opens a software event that watches one CPU. NotFound means that the CPU is offline.
absl::StatusOr<Descriptor> OpenSoftwareEvent(perf_event_attr attributes, int cpu);

// Reads a list such as "0-3,6". Nothing if it is malformed.
std::optional<std::vector<int>> ParseCpuList(std::string_view text);
std::vector<int> OnlineCpus();

}  // namespace everflame
