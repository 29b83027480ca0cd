#pragma once

#include "userspace/base/clock.h"
#include "userspace/base/shared_budget.h"
#include "userspace/runtime/jit/perf_map.h"
#include "userspace/targets/files/binary_cache.h"
#include "userspace/telemetry/session_stats.h"

namespace everflame {

// What the process images of one recording share.
struct ImageContext {
  BinaryCache binaries;
  PerfMapLimits perf_map_limits;
  SharedBudget perf_map_memory;
  SharedBudget java_memory;  // The code and methods of all JVMs.
  int64_t start_ns = 0;
  int64_t start_unix_offset_ns = UnixNs() - MonotonicNs();
  size_t new_mapping_bytes = 0;  // In this period.
  SessionStats::Counts discarded;
  uint64_t batch = 0;  // Counts drains. What is read from a target is checked once in each.
  bool saw_java = false;
  bool saw_short_lived_code = false;  // A perf map's code, or a program that has just started.
};

}  // namespace everflame
