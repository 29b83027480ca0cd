#pragma once

#include "userspace/api/grafana/querier.pb.h"
#include "userspace/base/status.h"
#include "userspace/profile/view/timeline.h"

namespace everflame {

// Adds up, step by step, the series that agree in the labels of `group_by`, and writes the largest
// first. Only a positive `limit` is one.
absl::Status WriteSeries(const Timeline& timeline, size_t column,
                         const std::vector<std::string>& group_by, int64_t limit,
                         querier::SelectSeriesResponse& response);

}  // namespace everflame
