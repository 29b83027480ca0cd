#pragma once

#include "exporters/prometheus/families.h"
#include "userspace/profile/health.h"

namespace everflame {

// The agent's own health and cost, as of now.
MetricFamilies SelfMetrics(const Health& health, int64_t start_unix_ns);

}  // namespace everflame
