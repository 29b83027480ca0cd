#pragma once

#include "userspace/analysis/report/report.h"
#include "userspace/net/server/http.h"
#include "userspace/profile/view/view.h"
#include "userspace/render/format.h"

namespace everflame {

// Reads `type`, `by`, `site`, `callees_of` and `callers_of`. The selector is the route's to apply.
absl::StatusOr<View> ViewParameters(const HttpRequest& request);

// Formats that spell out each stack can be fifty times the size of their profile, so they are
// written while they are sent.
HttpResponse ProfileResponse(const Profile& profile, Format format,
                             std::string_view title = "Everflame",
                             const std::function<Report()>& report = {});

// The same for the view of `whole`.
absl::StatusOr<HttpResponse> ViewResponse(const Profile& whole, const View& view, Format format,
                                          std::string_view title = "Everflame");

}  // namespace everflame
