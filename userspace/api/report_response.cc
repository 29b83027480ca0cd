#include "userspace/api/report_response.h"

#include "userspace/render/report_json.h"
#include "userspace/render/report_text.h"

namespace everflame {

absl::StatusOr<ReportFormat> ParseReportFormat(const HttpRequest& request) {
  const std::string name = request.Parameter("format", "json");
  if (name == "json") return ReportFormat::kJson;
  if (name == "text") return ReportFormat::kText;
  return InvalidInput("a report's format is json or text");
}

HttpResponse ReportResponse(const Report& report, ReportFormat format) {
  if (format == ReportFormat::kJson) return JsonResponse(ReportJson(report));
  return {.body = ReportText(report)};
}

}  // namespace everflame
