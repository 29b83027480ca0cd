#pragma once

#include <memory>

#include "exporters/prometheus/families.h"
#include "userspace/collector/session/session_options.h"
#include "userspace/config/agent_flags.h"
#include "userspace/history/history.h"

namespace everflame {

absl::StatusOr<std::unique_ptr<History>> OpenHistory(const HistoryFlags& flags,
                                                     const SessionOptions& session);

MetricFamilies HistoryMetrics(const HistoryStats& stats);

}  // namespace everflame
