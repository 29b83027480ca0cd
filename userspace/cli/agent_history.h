#pragma once

#include <memory>

#include "exporters/prometheus/families.h"
#include "userspace/cli/agent.h"
#include "userspace/collector/session_options.h"
#include "userspace/history/history.h"

namespace everflame {

absl::StatusOr<std::unique_ptr<History>> OpenHistory(const HistoryFlags& flags,
                                                     const SessionOptions& session);

MetricFamilies HistoryMetrics(const HistoryStats& stats);

}  // namespace everflame
