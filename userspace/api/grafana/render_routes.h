#pragma once

#include "userspace/api/grafana/querier.h"
#include "userspace/net/server/http.h"

// Pyroscope's older routes, which Profiles Drilldown calls to export and to compare flame graphs.
namespace everflame {

// GET /pyroscope/render
absl::StatusOr<std::string> RenderFlameGraphJson(const HttpRequest& request, Querier& service);
// GET /pyroscope/render-diff
absl::StatusOr<std::string> RenderFlameGraphDiffJson(const HttpRequest& request, Querier& service);

}  // namespace everflame
