#pragma once

#include "exporters/prometheus/families.h"
#include "userspace/base/memory_governor.h"
#include "userspace/config/agent_flags.h"

namespace everflame {

// --memory-limit, or the cgroup's limit if that is lower. Fails if it is too small to work in.
absl::StatusOr<size_t> PlanMemoryLimit(const AgentFlags& flags);

// Keeps the stores' queues together within a quarter of the limit.
AgentFlags WithPushQueuesFitted(AgentFlags flags, size_t limit_bytes);

MetricFamilies MemoryMetrics(const MemoryGovernor& governor);

}  // namespace everflame
