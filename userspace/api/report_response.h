#pragma once

#include "userspace/analysis/report/report.h"
#include "userspace/net/server/http.h"

namespace everflame {

enum class ReportFormat : uint8_t { kJson, kText };

// Reads `format`.
absl::StatusOr<ReportFormat> ParseReportFormat(const HttpRequest& request);

HttpResponse ReportResponse(const Report& report, ReportFormat format);

}  // namespace everflame
