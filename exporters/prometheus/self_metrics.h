#pragma once

#include "exporters/prometheus/families.h"
#include "userspace/telemetry/session_stats.h"

namespace everflame {

// The agent's own stats and cost, as of now.
MetricFamilies SelfMetrics(const SessionStats& stats, int64_t start_unix_ns);

}  // namespace everflame
